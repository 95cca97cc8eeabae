//! Bytes to text.

use std::borrow::Cow;

use super::{Error, ErrorKind};

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark, without that mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let refuse = |line: u32, message: &str| Error::new(line, ErrorKind::Encoding, message, "save the file as UTF-8");
    let utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = units.as_chunks::<2>();
        let text: Result<String, _> = char::decode_utf16(pairs.iter().map(|pair| unit(*pair))).collect();
        text.ok().filter(|_| rest.is_empty()).map(Cow::Owned).ok_or_else(|| refuse(0, "the file is not valid UTF-16"))
    };
    match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => Err(refuse(0, "the file is in UTF-32")),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0, ..] | [_, 0, ..] => Err(refuse(0, "the file is binary, or in UTF-16 without a byte order mark")),
        _ => {
            let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
            // kubectl would put U+FFFD in place of a bad byte, and so change a value without a word.
            std::str::from_utf8(bytes).map(Cow::Borrowed).map_err(|error| {
                refuse(1 + line_feeds(&bytes[..error.valid_up_to()]), "the file has a byte that is not UTF-8")
            })
        }
    }
}

pub(super) fn line_feeds(bytes: &[u8]) -> u32 {
    bytes.iter().filter(|byte| **byte == b'\n').count() as u32
}
