//! The least that a first start could cost: these requests, and nothing else. `benches/run`
//! compiles it alone, with the release's static linking.
//!
//! Its arguments are an address and whole HTTP requests. Those between two `--` go out together.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
};

fn main() -> std::io::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let Some((Ok(address), requests)) =
        arguments.split_first().map(|(it, rest)| (it.parse::<SocketAddr>(), rest))
    else {
        return Ok(());
    };
    let mut streams = Vec::new();
    for round in requests.split(|argument| argument == "--") {
        for (index, request) in round.iter().enumerate() {
            if index == streams.len() {
                streams.push(TcpStream::connect(address)?);
            }
            streams[index].write_all(request.as_bytes())?;
        }
        // The fakes send each reply in one piece.
        for stream in &mut streams[..round.len()] {
            assert!(stream.read(&mut [0; 4096])? > 0);
        }
    }
    Ok(())
}
