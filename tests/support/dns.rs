//! A DNS server on loopback.

use hickory_resolver::proto::{
    op::{Message, ResponseCode},
    rr::{Name, RData, Record, RecordType, rdata::PTR},
};
use std::{
    net::{Ipv4Addr, UdpSocket},
    time::Duration,
};

/// Answers for these names, forward and reverse, and returns its address. It ends after a minute of
/// silence.
pub fn serve(records: &[(&str, Ipv4Addr)]) -> String {
    serve_after(Duration::ZERO, records)
}

/// The same, taking this long for each answer.
pub fn serve_after(latency: Duration, records: &[(&str, Ipv4Addr)]) -> String {
    let records: Vec<(Name, Ipv4Addr)> =
        records.iter().map(|(name, ip)| (format!("{name}.").parse().unwrap(), *ip)).collect();
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let mut packet = [0; 1500];
        while let Ok((length, peer)) = socket.recv_from(&mut packet) {
            let request = Message::from_vec(&packet[..length]).unwrap();
            let query = request.queries[0].clone();
            let mut reply = Message::response(request.metadata.id, request.metadata.op_code);
            reply.metadata.response_code = ResponseCode::NXDomain;
            for (name, ip) in records
                .iter()
                .filter(|(name, ip)| query.name() == name || *query.name() == Name::from(*ip))
            {
                reply.metadata.response_code = ResponseCode::NoError;
                let data = match query.query_type() {
                    RecordType::A => RData::A((*ip).into()),
                    RecordType::PTR => RData::PTR(PTR(name.clone())),
                    _ => continue,
                };
                reply.add_answer(Record::from_rdata(query.name().clone(), 60, data));
            }
            reply.add_query(query);
            std::thread::sleep(latency);
            socket.send_to(&reply.to_vec().unwrap(), peer).unwrap();
        }
    });
    address
}
