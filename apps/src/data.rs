//! The values of ConfigMaps and Secrets.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use croft_manifests::app::Twin;
use croft_manifests::{Object, holds_a_stand_in, stand_in_for};
use croft_syntax::pointer;

use crate::reader::{Data, DataKind};

/// A name becomes part of a URL.
pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
}

/// As the API server would store them. The error follows the object's name.
pub(crate) fn of(object: &Object) -> Result<BTreeMap<String, Vec<u8>>, String> {
    let (encoded, plain) = if object.kind() == "Secret" { ("data", "stringData") } else { ("binaryData", "data") };
    let (value, mut bytes) = (object.value(), BTreeMap::new());
    for field in [encoded, plain] {
        for (key, text) in value[field].as_object().into_iter().flatten() {
            let text = if text.is_null() { Some("") } else { text.as_str() };
            let text = text.ok_or_else(|| format!("whose `{field}.{key}` is not a string"))?;
            let decode = || STANDARD.decode(text.replace(['\r', '\n'], ""));
            let content = if field == plain { Ok(text.into()) } else { decode() };
            bytes.insert(key.clone(), content.map_err(|_| format!("whose `{field}.{key}` is not base64"))?);
        }
    }
    Ok(bytes)
}

/// All of a Secret is secret, and of a ConfigMap what was decrypted.
pub(crate) fn texts(kind: DataKind, bytes: &BTreeMap<String, Vec<u8>>, object: Option<&Object>) -> Data {
    let paths = object.map_or(&[][..], Object::secret_paths);
    let is_secret = |key: &str| {
        let is_in = |field: &str| paths.iter().any(|path| path == field || *path == pointer::join(field, key));
        kind == DataKind::Secret || is_in("/data") || is_in("/binaryData")
    };
    let text = |(key, bytes): (&String, &Vec<u8>)| {
        let text = String::from_utf8(bytes.clone()).ok()?;
        Some((key.clone(), if is_secret(key) { Twin::secret_text(text) } else { Twin::plain(text) }))
    };
    bytes.iter().filter_map(text).collect()
}

/// The same keys, with values that are made of nothing but their names.
pub(crate) fn stand_ins(object: &str, bytes: &BTreeMap<String, Vec<u8>>) -> Data {
    bytes.keys().map(|key| (key.clone(), Twin::secret_text(stand_in_for(&format!("{object}/{key}"))))).collect()
}

pub(crate) fn has_stand_ins(bytes: &BTreeMap<String, Vec<u8>>) -> bool {
    bytes.values().any(|value| str::from_utf8(value).is_ok_and(holds_a_stand_in))
}
