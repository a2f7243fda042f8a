//! The chart's schema, which is generated from the table of options.

use crate::{
    model::{FIELDS, join},
    options::{
        OPTIONS, Settings,
        definition::{Definition, Takes},
    },
};
use serde_json::{Map, Value, json};

/// An option's parser has the last word, in the pod. The schema lets helm refuse a typing error,
/// or a value that belongs to one machine, before any pod starts. Its keys, words and sources are
/// the parsers' own, and a test holds the shapes of free text to them.
fn schema_of(option: &Definition) -> Value {
    let words = join(FIELDS.map(|field| field.to_string()), "|");
    let template = |text: &str| format!(r"{text}(\{{ *({words}|tag:[^{{}}]+) *\}}{text})+");
    let text = |shape: &str| json!({"type": "string", "pattern": format!("^({shape})$")});
    let list = |item: &str| {
        let joined = format!("^({item})(, *({item}))*$");
        json!({"type": ["string", "array"], "pattern": joined, "items": text(item), "minItems": 1})
    };
    match option.takes {
        Takes::OneOf(_, words) => json!({"enum": words()}),
        Takes::Switch => json!({"type": "boolean"}),
        Takes::Text("SOURCES") => list(&format!("{words}|tag:[^,]+|{}", template("[^{},]*"))),
        Takes::Text("ID") => text(&format!("auto|none|{}", template("[^{}]*"))),
        Takes::Text("IP") => list("none|ipv4|ipv6|dual|interface:[^,]+|[0-9a-fA-F:.]+/[0-9]+"),
        Takes::Text("DOMAIN") => text("[A-Za-z0-9][A-Za-z0-9.-]*"),
        Takes::Text("UNIT") => text("[A-Za-z0-9_:][A-Za-z0-9_:.-]*"),
        Takes::Text("URL") => text("http://[^ ]+"),
        Takes::Text("PATH") => text("/.*"),
        Takes::Text("DURATION") => text("[0-9]+|([0-9]+(ms|s|m|h) ?)+"),
        Takes::Text("SERVER") => text(r"none|[0-9a-fA-F:.\[\]]+"),
        Takes::Text(other) => panic!("the chart has no pattern for {other}"),
    }
}

/// Right and wrong values of each option that takes free text, with `|` between them.
const SAMPLES: &[(&str, &str)] = &[
    ("from", "hostname|tag:a b, instance-id|{tag:a,b}.{ hostname }|hostnam|{hostnam}|a,{hostname}"),
    ("provider-id", "auto|none|a://{machine-uuid}|a://b,{tag:c}|a://b|a://{uuid}|a://{hostname"),
    ("node-ip", "dual|ipv6,ipv4|10.0.0.0/8, fd00::/8|interface:eth1|10.0.0.1|ipv4,fd00::1|eth1"),
    ("domain", "corp.example|Corp.Example.|-corp|corp_example"),
    ("unit", "kube-kubelet|kubelet.service|-kubelet|a b|a/b"),
    ("metadata-endpoint", "http://[::1]:8080/a|https://a|a"),
    ("openstack-endpoint", "http://a|ftp://a"),
    ("config-drive", "/dev/sr0"),
    ("timeout", "90|90s|1m30s|1m 30s|500ms|soon|-1s"),
    ("dns-server", "none|10.0.0.2|[fd00::1]:53|dns.example"),
];

#[test]
fn helm_takes_a_value_if_the_parser_does_and_it_suits_every_machine() {
    for option in OPTIONS.iter().filter(|option| option.key != "name") {
        let schema = schema_of(option);
        let Some(pattern) = schema["pattern"].as_str() else { continue };
        let pattern = regex_lite::Regex::new(pattern).unwrap();
        let (key, samples) = SAMPLES.iter().find(|(key, _)| *key == option.key).unwrap();
        for sample in samples.split('|') {
            let mut settings = Settings::default();
            let suits = settings.set(key, sample).is_ok() && settings.take_literals().is_none();
            assert_eq!(pattern.is_match(sample), suits, "{key}: {sample}");
        }
    }
}

#[test]
fn the_charts_schema_has_every_option() {
    let object = |properties: Value| json!({"type": "object", "additionalProperties": false, "properties": properties});
    let for_all = OPTIONS.iter().filter(|option| option.key != "name");
    let options: Map<_, _> = for_all.map(|option| (option.key.into(), schema_of(option))).collect();
    let labels = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let mut schema = object(json!({
        "image": {"type": "string", "pattern": "^[A-Za-z0-9._:/@-]*$"},
        "imagePullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
        "enabled": {"type": "boolean"},
        "affinity": {"type": "object"},
        "resources": {"type": "object"},
        "tolerations": {"type": "array", "items": {"type": "object"}},
        "extraEnv": {"type": "array", "items": {"type": "object", "required": ["name"]}},
        "priorityClassName": {"type": "string"},
        "podLabels": labels,
        "podAnnotations": labels,
        "imagePullSecrets": {"type": "array", "items": object(json!({"name": {"type": "string"}}))},
        "mode": {"enum": ["observe", "protect", "remove"]},
        "options": object(options.into()),
        "nodeSelector": labels,
        "maxUnavailable": {"type": ["integer", "string"], "minimum": 1, "pattern": "^([1-9][0-9]?|100)%$"},
        "alerts": object(json!({"enabled": {"type": "boolean"}, "labels": labels})),
        "global": {"type": "object"},
    }));
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["required"] = json!(["image", "mode"]);
    let file =
        snapbox::Data::read_from("charts/kube-nodename/values.schema.json".as_ref(), None).raw();
    snapbox::assert_data_eq!(format!("{schema:#}\n"), file);
}
