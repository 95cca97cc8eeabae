//! TLS without HTTP/2 in front of the fault proxy, as many load balancers have it.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use rustls::{ServerConnection, StreamOwned};

use crate::{Plane, Proxy};

impl Proxy {
    /// The address of a server that has the API server's certificate, and passes everything on to this proxy.
    pub fn tls_front(&self, plane: &Plane) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let (address, tls) = (listener.local_addr().expect("an address"), plane.server_tls());
        let proxy = self.url().replace("http://", "");
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let session = ServerConnection::new(tls.clone()).expect("a session");
                let server = TcpStream::connect(&proxy);
                thread::spawn(move || join(StreamOwned::new(session, client), server?));
            }
        });
        address
    }
}

/// A TLS stream cannot be split between two threads, so one looks at each side in turn.
fn join(mut client: StreamOwned<ServerConnection, TcpStream>, mut server: TcpStream) -> io::Result<()> {
    for socket in [&client.sock, &server] {
        socket.set_read_timeout(Some(Duration::from_millis(5)))?;
    }
    loop {
        pass_on(&mut client, &mut server)?;
        pass_on(&mut server, &mut client)?;
    }
}

fn pass_on(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut buffer = [0; 16384];
    match from.read(&mut buffer) {
        Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
        Ok(size) => to.write_all(&buffer[..size]).and_then(|()| to.flush()),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(()),
        Err(error) => Err(error),
    }
}
