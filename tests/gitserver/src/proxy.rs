//! A proxy for `HTTPS_PROXY`.

use std::{
    io::{self, BufReader, Read, Write},
    net::{Shutdown, TcpStream},
    ops::Deref,
};

use crate::{Port, http::Request};

/// Answers every `CONNECT` with a tunnel to one server.
pub struct ConnectProxy(Port);

/// Passes the end of the client's stream on.
struct Upstream(TcpStream);

impl ConnectProxy {
    pub fn to(server: &Port) -> Self {
        let target = server.port();
        Self(Port::open(move |wire| {
            let mut reader = BufReader::new(wire);
            Request::read(&mut reader)?;
            let (mut wire, server) = (reader.into_inner(), TcpStream::connect(("127.0.0.1", target))?);
            wire.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            wire.join(server.try_clone()?, Upstream(server))
        }))
    }

    /// Speaks SOCKS 5 instead, with no login, to a client that names an IPv4 address.
    pub fn socks_to(server: &Port) -> Self {
        let target = server.port();
        Self(Port::open(move |mut wire| {
            let mut greeting = [0; 2];
            wire.read_exact(&mut greeting)?;
            wire.read_exact(&mut vec![0; greeting[1].into()])?;
            wire.write_all(&[5, 0])?;
            wire.read_exact(&mut [0; 10])?;
            let server = TcpStream::connect(("127.0.0.1", target))?;
            wire.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
            wire.join(server.try_clone()?, Upstream(server))
        }))
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port())
    }
}

impl Deref for ConnectProxy {
    type Target = Port;

    fn deref(&self) -> &Port {
        &self.0
    }
}

impl Write for Upstream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }
}
