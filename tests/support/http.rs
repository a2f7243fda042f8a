//! An HTTP server on loopback that can misbehave in every way that we know of.

use socket2::{Domain, SockRef, Socket, Type};
use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Text(u16, String),
    /// Drops this connection, and refuses new ones for a moment.
    Refuse,
    Reset,
    Hang,
    Drip,
    CutShort,
    Redirect(String),
    Endless,
}

impl Reply {
    pub fn ok(body: impl Into<String>) -> Self {
        Self::Text(200, body.into())
    }

    pub fn page(status: u16) -> Self {
        Self::Text(status, "<html><body>secret-error-page</body></html>".into())
    }
}

type Handler = dyn Fn(&Request) -> Reply + Send + Sync;

struct Shared {
    address: SocketAddr,
    handler: Box<Handler>,
    listener: Mutex<Option<Arc<Socket>>>,
    log: Mutex<Vec<Request>>,
}

pub struct Server(Arc<Shared>);

impl Server {
    /// Each server has its own loopback address, so no other test can take its port while it is
    /// down.
    pub fn start(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start_on(
            [127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255)].into(),
            handler,
        )
        .unwrap()
    }

    pub fn start_on(
        ip: IpAddr,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let socket = bind(SocketAddr::new(ip, 0))?;
        let address = socket.local_addr()?.as_socket().unwrap();
        let (listener, log) = Default::default();
        let shared = Arc::new(Shared { address, handler: Box::new(handler), listener, log });
        shared.listen(socket);
        Ok(Self(shared))
    }

    pub fn address(&self) -> SocketAddr {
        self.0.address
    }

    pub fn ipv4(&self) -> Ipv4Addr {
        let IpAddr::V4(ip) = self.address().ip() else { panic!("this server is on IPv6") };
        ip
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.0.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.0.log.lock().unwrap().clone()
    }

    pub fn stop(&self) {
        self.0.stop();
    }

    pub fn resume(&self) {
        self.0.listen(bind(self.0.address).unwrap());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

pub fn bind(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    Ok(socket)
}

impl Shared {
    fn listen(self: &Arc<Self>, socket: Socket) {
        socket.listen(1024).unwrap();
        let (socket, shared) = (Arc::new(socket), self.clone());
        *self.listener.lock().unwrap() = Some(socket.clone());
        thread::spawn(move || {
            while let Ok((stream, _)) = socket.accept() {
                let shared = shared.clone();
                thread::spawn(move || shared.serve(stream.into()));
            }
        });
    }

    fn stop(&self) -> bool {
        self.listener
            .lock()
            .unwrap()
            .take()
            .is_some_and(|socket| socket.shutdown(Shutdown::Both).is_ok())
    }

    fn serve(self: Arc<Self>, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream.try_clone()?);
        while let Some(request) = read_request(&mut reader)? {
            self.log.lock().unwrap().push(request.clone());
            let head = |status: u16, rest: &str| format!("HTTP/1.1 {status} X\r\n{rest}\r\n\r\n");
            match (self.handler)(&request) {
                Reply::Text(status, body) => {
                    stream.write_all(
                        (head(status, &format!("Content-Length: {}", body.len())) + &body)
                            .as_bytes(),
                    )?;
                }
                Reply::Redirect(to) => stream.write_all(
                    head(307, &format!("Location: {to}\r\nContent-Length: 0")).as_bytes(),
                )?,
                Reply::Refuse => {
                    let stopped = self.stop();
                    stream.shutdown(Shutdown::Both)?;
                    if stopped {
                        thread::sleep(Duration::from_millis(200));
                        self.listen(bind(self.address)?);
                    }
                    break;
                }
                Reply::Reset => return SockRef::from(&stream).set_linger(Some(Duration::ZERO)),
                Reply::Hang => return io::copy(&mut reader, &mut io::sink()).map(drop),
                Reply::CutShort => {
                    return stream
                        .write_all((head(200, "Content-Length: 40") + "ip-10").as_bytes());
                }
                Reply::Drip => {
                    stream.write_all(head(200, "Content-Length: 1000").as_bytes())?;
                    for _ in 0..999 {
                        stream.write_all(b"a")?;
                        thread::sleep(Duration::from_millis(100));
                    }
                }
                Reply::Endless => {
                    stream.write_all(head(200, "Connection: close").as_bytes())?;
                    // A gigabyte is endless enough, and the server still stops by itself.
                    return io::copy(&mut io::repeat(b'a').take(1 << 30), &mut stream).map(drop);
                }
            }
        }
        Ok(())
    }
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Option<Request>> {
    let lines: Vec<String> =
        reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some((method, rest)) = lines.first().and_then(|line| line.split_once(' ')) else {
        return Ok(None);
    };
    let pairs = lines[1..].iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> =
        pairs.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = String::new();
    reader
        .take(headers.get("content-length").map_or(0, |it| it.parse().unwrap()))
        .read_to_string(&mut body)?;
    Ok(Some(Request {
        method: method.into(),
        path: rest.split(' ').next().unwrap().into(),
        headers,
        body,
    }))
}
