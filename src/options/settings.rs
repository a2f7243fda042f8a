//! One layer of options: setting them by their keys, and what they say.

use super::{
    definition::{Definition, Heading, Stored, Takes},
    table::{OPTIONS, Settings},
    values,
};
use crate::{
    cloud::definition::Cloud,
    model::{CloudId, Ec2Api, Field, ProviderIdOption, Sources, join},
    options::values::AUTO,
};
use std::collections::BTreeMap;

pub fn definition(key: &str) -> Option<&'static Definition> {
    OPTIONS.iter().find(|option| option.key == key)
}

impl Settings {
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
        let text = text.trim();
        match definition(key).map(|option| option.takes) {
            Some(Takes::OneOf(_, words)) => self.parse_into(key, values::one_of(text, &words())?),
            Some(Takes::Text(_) | Takes::Switch) => self.parse_into(key, text),
            None => {
                let known = OPTIONS.iter().map(|option| option.key).filter(|key| *key != "name");
                Err(format!("unknown key; the keys are {}", join(known, ", ")))
            }
        }
    }

    /// The options that belong in the configuration file of a machine on this cloud, or on any if
    /// none is given.
    pub fn storable(&self, cloud: Option<&Cloud>) -> BTreeMap<String, String> {
        let mut shared = self.clone();
        shared.take_literals();
        let is_stored = |option: &Definition| match option.stored {
            Stored::Always => true,
            Stored::On(_, has_use) => cloud.is_none_or(has_use),
            Stored::Never => false,
        };
        shared
            .spelled()
            .filter(|(option, _)| is_stored(option))
            .map(|(option, text)| (option.key.into(), text))
            .collect()
    }

    /// Removes the values that belong to one machine, and returns the key of the first.
    pub fn take_literals(&mut self) -> Option<&'static str> {
        let name = self.name.take().map(|_| "name");
        let provider_id = self.provider_id.take_if(|id| matches!(id, ProviderIdOption::Literal(_)));
        let node_ip = self.node_ip.take_if(|ip| ip.is_literal());
        name.or(provider_id.map(|_| "provider-id")).or(node_ip.map(|_| "node-ip"))
    }

    /// The cloud that `--cloud` names, unless it says `auto`.
    pub fn named_cloud(&self) -> Option<CloudId> {
        self.cloud.clone().filter(|id| id != AUTO).map(CloudId)
    }

    /// The installer that `--installer` names, unless it says `auto`.
    pub fn named_installer(&self) -> Option<&str> {
        self.installer.as_deref().filter(|id| *id != AUTO)
    }

    pub fn sets_hostname(&self) -> bool {
        self.set_hostname == Some(true)
    }

    /// Whether an option says what the name is to be. `auto` says nothing.
    pub fn has_name_option(&self) -> bool {
        self.name.is_some()
            || self.from.is_some()
            || self.domain.is_some()
            || self.ec2_api.is_some_and(|it| it != Ec2Api::Auto)
            || self.sets_hostname()
    }

    /// Only the options that say how to look at the machine, and none that would change what
    /// kubelet gets.
    pub fn for_looking(&self) -> Self {
        let mut kept =
            Self { installer: self.installer.clone(), unit: self.unit.clone(), ..Self::default() };
        for (option, text) in self.spelled().filter(|(option, _)| option.heading != Heading::Naming)
        {
            let _ = kept.set(option.key, &text);
        }
        kept
    }

    pub(super) fn tags(&self) -> Vec<String> {
        let mut sources: Vec<_> = self.from.iter().flat_map(Sources::iter).collect();
        if let Some(ProviderIdOption::Template(template)) = &self.provider_id {
            sources.push(template);
        }
        let fields = sources.into_iter().flat_map(|source| source.fields());
        fields
            .filter_map(|field| if let Field::Tag(key) = field { Some(key.clone()) } else { None })
            .collect()
    }
}
