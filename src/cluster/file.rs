//! Nodes from a file, as JSON or YAML. It is read as a stream, so its size does not count against
//! memory.

use super::object::Object;
use crate::{console, model::NodeList, root::MIB, yaml};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::{
    fs::File,
    io,
    io::{BufRead, BufReader, Read},
    path::Path,
};

/// kubectl prints about 25 kB for a Node.
const LIMIT: u64 = 2048 * MIB;
/// kubectl writes no aliases.
const ALIAS_LIMIT: usize = 100_000;

/// `-` is stdin.
pub fn read(path: &Path) -> Result<NodeList, String> {
    if path == Path::new("-") {
        return parse(io::stdin().lock());
    }
    let file = File::open(path).map_err(|error| error.to_string())?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > LIMIT) {
        return Err(too_large());
    }
    parse(file)
}

pub fn parse(reader: impl Read) -> Result<NodeList, String> {
    let mut limited = reader.take(LIMIT + 1);
    let text = DecodeReaderBytesBuilder::new().strip_bom(true).build(&mut limited);
    let nodes = documents(BufReader::with_capacity(1 << 16, text));
    if limited.limit() == 0 { Err(too_large()) } else { nodes }
}

fn documents(mut text: impl BufRead) -> Result<NodeList, String> {
    // The blank start is put back, since its last line's indentation means something in YAML.
    let mut blank = Vec::new();
    let first = loop {
        let buffer = text.fill_buf().map_err(|error| error.to_string())?;
        match buffer.iter().find(|byte| !byte.is_ascii_whitespace()) {
            Some(byte) => break *byte,
            None if buffer.is_empty() => {
                return Err("it is empty, so kubectl has probably failed".into());
            }
            None => blank = buffer.to_vec(),
        }
        text.consume(blank.len());
    };
    let mut text = BufReader::with_capacity(1 << 16, blank.chain(text));
    let mut list = NodeList::default();
    let mut others = 0;
    if first == b'{' {
        for object in serde_json::Deserializer::from_reader(text).into_iter::<Object>() {
            others += object.map_err(json_cause)?.add_to(&mut list);
        }
    } else if first == b'[' {
        for object in serde_json::from_reader::<_, Vec<Object>>(text).map_err(json_cause)? {
            others += object.add_to(&mut list);
        }
    } else {
        for object in serde_saphyr::read_with_options::<_, Object>(&mut text, yaml_options()) {
            others += object.map_err(yaml_cause)?.add_to(&mut list);
        }
    }
    if list.nodes.is_empty() && others > 0 {
        return Err("it holds no Nodes: what is there is not a Node".into());
    }
    if others > 0 {
        console::say(format!(
            "warning: left out {others} of the file's objects, whose kind is not Node"
        ));
    }
    Ok(list)
}

/// The parser's own limits are for configuration files. Ours is on the file's size, and on what
/// aliases may repeat.
fn yaml_options() -> serde_saphyr::Options {
    let mut options = yaml::options();
    // To let the last of two keys win, the parser would hold the whole list in memory.
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::FirstWins;
    options.alias_limits.max_total_replayed_events = ALIAS_LIMIT;
    if let Some(budget) = &mut options.budget {
        budget.max_reader_input_bytes = None;
        [
            budget.max_events,
            budget.max_nodes,
            budget.max_documents,
            budget.max_total_scalar_bytes,
        ] = [usize::MAX; 4];
    }
    options
}

fn yaml_cause(error: serde_saphyr::Error) -> String {
    format!(
        "it holds no Nodes, or its aliases repeat more than {ALIAS_LIMIT} values: {}",
        yaml::place_of(error)
    )
}

/// The file may be any other, so nothing of it is quoted.
fn json_cause(error: serde_json::Error) -> String {
    let place = format!("line {}, column {}", error.line(), error.column());
    match error.classify() {
        serde_json::error::Category::Data => {
            format!("it is not a Node or a list of Nodes, at {place}")
        }
        _ => format!("not JSON: {error}"),
    }
}

fn too_large() -> String {
    format!("it is larger than the limit of {} GiB", LIMIT >> 30)
}
