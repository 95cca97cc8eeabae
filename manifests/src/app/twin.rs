//! A value that may hold secrets, beside the same with stand-ins in their place.
//!
//! Whatever is done to the one is done to the other. Where the two results differ, a secret has ended up.

use serde_json::Value;

use crate::render::{STAND_IN, scramble};

/// ```
/// use croft_manifests::app::Twin;
///
/// let url = Twin::plain("bob").zip(Twin::secret_text("hunter2".into())).map(|(user, word)| format!("{user}:{word}"));
/// assert_eq!(url.real(), "bob:hunter2");
/// assert!(!url.harmless().contains("hunter2"));
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Twin<T> {
    real: T,
    harmless: Option<T>,
}

impl<T> Twin<T> {
    /// One with no secret in it.
    pub fn plain(real: T) -> Self {
        Self { real, harmless: None }
    }

    pub fn secret(real: T, harmless: T) -> Self {
        Self { real, harmless: Some(harmless) }
    }

    /// Never for a message.
    pub fn real(&self) -> &T {
        &self.real
    }

    pub fn harmless(&self) -> &T {
        self.harmless.as_ref().unwrap_or(&self.real)
    }

    pub fn is_secret(&self) -> bool {
        self.harmless.is_some()
    }

    pub fn as_ref(&self) -> Twin<&T> {
        Twin { real: &self.real, harmless: self.harmless.as_ref() }
    }

    pub fn map<U>(self, change: impl Fn(T) -> U) -> Twin<U> {
        Twin { real: change(self.real), harmless: self.harmless.map(change) }
    }

    /// The error is the harmless value's, so it quotes no secret. There is none if only the real value fails. If only
    /// the harmless one does, the default stands for it, and so all that is made of the result counts as secret.
    pub fn try_map<U: Default, E>(self, change: impl Fn(T) -> Result<U, E>) -> Result<Twin<U>, Option<E>> {
        match (change(self.real), self.harmless.map(change)) {
            (Ok(real), harmless) => Ok(Twin { real, harmless: harmless.map(Result::unwrap_or_default) }),
            (Err(error), None) | (Err(_), Some(Err(error))) => Err(Some(error)),
            (Err(_), Some(Ok(_))) => Err(None),
        }
    }
}

impl<T: Clone> Twin<T> {
    pub fn zip<U: Clone>(self, other: Twin<U>) -> Twin<(T, U)> {
        let harmless =
            (self.is_secret() || other.is_secret()).then(|| (self.harmless().clone(), other.harmless().clone()));
        Twin { real: (self.real, other.real), harmless }
    }
}

impl<T: Clone> FromIterator<Twin<T>> for Twin<Vec<T>> {
    fn from_iter<I: IntoIterator<Item = Twin<T>>>(items: I) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        let harmless =
            items.iter().any(Twin::is_secret).then(|| items.iter().map(|item| item.harmless().clone()).collect());
        Twin { real: items.into_iter().map(|item| item.real).collect(), harmless }
    }
}

impl Twin<String> {
    /// A text that is secret as a whole. The stand-in for a number or a boolean is one too, so that it fits its place.
    pub fn secret_text(real: String) -> Self {
        let harmless = match real.as_str() {
            "" => "",
            "true" => "false",
            "false" => "true",
            "1" => "2",
            number if number.len() <= 9 && number.bytes().all(|byte| byte.is_ascii_digit()) => "1",
            _ => STAND_IN,
        };
        Self::secret(real.clone(), harmless.to_owned())
    }
}

impl Twin<Value> {
    /// A document in which every scalar is secret, and no key.
    pub fn secret_value(real: Value) -> Self {
        Self::secret_at(real, &[String::new()])
    }

    /// One that is secret at these JSON pointers.
    pub fn secret_at(real: Value, pointers: &[String]) -> Self {
        if pointers.is_empty() {
            return Self::plain(real);
        }
        let mut harmless = real.clone();
        for pointer in pointers {
            if let (Some(place), Some(secret)) = (harmless.pointer_mut(pointer), real.pointer(pointer)) {
                *place = secret.clone();
                scramble(place);
            }
        }
        Self::secret(real, harmless)
    }
}

/// Shows no secret.
impl<T: std::fmt::Debug> std::fmt::Debug for Twin<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.harmless().fmt(f)
    }
}
