//! The chart's schema, which is generated from the table of options.

use super::{
    OPTIONS,
    definition::{Definition, Takes},
};
use serde_json::{Map, Value, json};

const SOURCE: &str = r"(private-dns|server-name|(short-|metadata-)?hostname|instance-id|machine-uuid|tag:[^,]+|[^,]*\{[^,]+\}[^,]*)";
const NODE_IP: &str = r"(none|ipv4|ipv6|dual|interface:[^,]+|[0-9a-fA-F:.]+/[0-9]+)";

/// Text is held to its form here, and to the rest of its rules by the pod. A value that belongs to
/// one machine cannot be given to all of them.
fn schema_of(option: &Definition) -> Value {
    let list = |item: &str| {
        let items = json!({"type": "string", "pattern": format!("^{item}$")});
        json!({"type": ["string", "array"], "pattern": format!("^{item}(, *{item})*$"), "items": items, "minItems": 1})
    };
    let text = |pattern: &str| json!({"type": "string", "pattern": pattern});
    match option.takes {
        Takes::OneOf(_, words) => json!({"enum": words()}),
        Takes::Switch => json!({"type": "boolean"}),
        Takes::Text("SOURCES") => list(SOURCE),
        Takes::Text("IP") => list(NODE_IP),
        Takes::Text("ID") => text(r"^(auto|none|.*\{.+\}.*)$"),
        Takes::Text("DOMAIN") => text("^[A-Za-z0-9][A-Za-z0-9.-]*$"),
        Takes::Text("UNIT") => text("^[A-Za-z0-9_:][A-Za-z0-9_:.-]*$"),
        Takes::Text("URL") => text("^http://[^ ]+$"),
        Takes::Text("PATH") => text("^/"),
        Takes::Text("DURATION") => text("^([0-9]+(ms|s|m|h))+$"),
        Takes::Text("SERVER") => text(r"^(none|[0-9a-fA-F:.\[\]]+)$"),
        Takes::Text(other) => panic!("the chart has no pattern for {other}"),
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
