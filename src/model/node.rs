//! The Node object, as `kubectl get node NAME -o json` prints it.

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub provider_id: Option<String>,
    pub has_ip: bool,
    /// Whether the cloud controller has yet to remove its taint.
    pub uninitialized: bool,
}

impl Node {
    pub fn parse(text: &str) -> Result<Self, String> {
        let json: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|it| format!("not JSON: {it}"))?;
        let node = match json["items"].as_array().map(Vec::as_slice) {
            Some([only]) => only,
            Some(many) => return Err(format!("it is a list of {} objects", many.len())),
            None => &json,
        };
        let name =
            node["metadata"]["name"].as_str().filter(|_| node["kind"].as_str().is_none_or(|kind| kind == "Node"));
        let any = |list: &Value, test: fn(&Value) -> bool| list.as_array().is_some_and(|items| items.iter().any(test));
        Ok(Self {
            name: name.ok_or("it is not a Node")?.into(),
            provider_id: node["spec"]["providerID"].as_str().filter(|id| !id.is_empty()).map(str::to_owned),
            has_ip: any(&node["status"]["addresses"], |it| it["type"] == "InternalIP" || it["type"] == "ExternalIP"),
            uninitialized: any(&node["spec"]["taints"], |it| {
                it["key"] == "node.cloudprovider.kubernetes.io/uninitialized"
            }),
        })
    }
}
