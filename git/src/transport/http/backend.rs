//! Fits [`Client`] to gix, which writes a request's body after it has been handed the readers of the reply.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    io::{self, BufRead, Cursor, Read, Write},
    rc::Rc,
};

use gix::protocol::transport::client::blocking_io::http::{GetResponse, Http, PostBodyDataKind, PostResponse};

use super::client::{Client, Request};

type Reader = Box<dyn BufRead>;

pub(super) struct Backend(Rc<RefCell<Client>>);

impl Backend {
    pub fn new(client: Client) -> Self {
        Self(Rc::new(RefCell::new(client)))
    }

    /// The request is sent when the reply's headers are first read.
    fn prepare(
        &self,
        url: &str,
        base_url: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
        upload: Option<Upload>,
    ) -> GetResponse<Deferred, Deferred> {
        let tail = url.strip_prefix(base_url).unwrap_or_default().to_owned();
        let headers = headers.into_iter().map(|line| line.as_ref().to_owned()).collect();
        let (client, body) = (Rc::clone(&self.0), Rc::new(Cell::new(None)));
        let received = Rc::clone(&body);
        GetResponse {
            headers: Deferred::new(move || {
                let request = Request { tail, headers, body: upload.map(|upload| upload.0.take()) };
                let reply = client.borrow_mut().send(&request)?;
                received.set(Some(reply.body));
                // gix looks at no other header, and wants this one letter for letter.
                Ok(Box::new(Cursor::new(format!("content-type:{}\n", reply.media_type))))
            }),
            body: Deferred::new(move || body.take().ok_or_else(|| io::Error::other("the server sent no reply"))),
        }
    }
}

impl Http for Backend {
    type Headers = Deferred;
    type ResponseBody = Deferred;
    type PostBody = Upload;

    fn get(
        &mut self,
        url: &str,
        base_url: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> gix::Result<GetResponse<Deferred, Deferred>> {
        Ok(self.prepare(url, base_url, headers, None))
    }

    fn post(
        &mut self,
        url: &str,
        base_url: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
        _: PostBodyDataKind,
    ) -> gix::Result<PostResponse<Deferred, Deferred, Upload>> {
        let post_body = Upload::default();
        let GetResponse { headers, body } = self.prepare(url, base_url, headers, Some(post_body.clone()));
        Ok(PostResponse { post_body, headers, body })
    }

    /// The client comes configured.
    fn configure(&mut self, _: &dyn Any) -> gix::Result<()> {
        Ok(())
    }
}

/// A request's body. It is kept whole, so that it can be sent again with a login.
#[derive(Clone, Default)]
pub(super) struct Upload(Rc<RefCell<Vec<u8>>>);

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A reader that is opened by the first read.
pub(super) struct Deferred {
    open: Option<Box<dyn FnOnce() -> io::Result<Reader>>>,
    reader: Reader,
}

impl Deferred {
    fn new(open: impl FnOnce() -> io::Result<Reader> + 'static) -> Self {
        Self { open: Some(Box::new(open)), reader: Box::new(io::empty()) }
    }

    fn reader(&mut self) -> io::Result<&mut Reader> {
        if let Some(open) = self.open.take() {
            self.reader = open()?;
        }
        Ok(&mut self.reader)
    }
}

impl Read for Deferred {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader()?.read(buffer)
    }
}

impl BufRead for Deferred {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.reader()?.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.reader.consume(amount);
    }
}
