//! An artifact's manifest and its layers.

use serde::Deserialize;

use crate::digest::sha256;
use crate::error::{Error, ErrorKind};
use crate::reference::is_digest;

/// Helm's, and the one that it wrote before 3.7.
const CHART_TYPES: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];

/// What a tag or a digest stands for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Manifest {
    /// The SHA-256 of the manifest's own bytes.
    pub digest: String,
    /// None for an index of other manifests.
    pub layers: Vec<Layer>,
    /// As the registry sent them, for a cache.
    pub bytes: Vec<u8>,
}

/// A blob, as a manifest describes it. A layer's own `urls` are never followed.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layer {
    pub media_type: String,
    pub digest: String,
    pub size: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    schema_version: u32,
    layers: Option<Vec<Layer>>,
}

impl Manifest {
    /// `None` for what is not an OCI or Docker manifest.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let document = serde_json::from_slice::<Document>(bytes).ok().filter(|it| it.schema_version == 2)?;
        let layers = document.layers.unwrap_or_default();
        layers.iter().all(|layer| is_digest(&layer.digest)).then(|| Self {
            digest: sha256(bytes),
            layers,
            bytes: bytes.to_vec(),
        })
    }

    /// The layer that holds a Helm chart's archive.
    pub fn chart(&self) -> Result<&Layer, Error> {
        let refuse = |message| Error::new(ErrorKind::Refused, message, "name a chart that `helm push` stored");
        let mut charts = self.layers.iter().filter(|layer| CHART_TYPES.contains(&layer.media_type.as_str()));
        match (charts.next(), charts.next()) {
            (Some(chart), None) => Ok(chart),
            (None, _) => Err(refuse("it is not a Helm chart, but an image, an index or another artifact")),
            (Some(_), Some(_)) => Err(refuse("it holds more than one Helm chart")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_layers(types: &[&str], digest: &str) -> Option<Manifest> {
        let layers: Vec<_> = types.iter().map(|it| json!({"mediaType": it, "digest": digest, "size": 1})).collect();
        Manifest::parse(json!({"schemaVersion": 2, "layers": layers}).to_string().as_bytes())
    }

    #[test]
    fn the_chart_is_the_one_layer_of_either_type() {
        let chart = |types: &[&str]| with_layers(types, &sha256(b"")).unwrap().chart().map(|it| it.media_type.clone());
        for kind in CHART_TYPES {
            assert_eq!(chart(&["application/vnd.cncf.helm.chart.provenance.v1.prov", kind]).unwrap(), kind);
        }
        assert!(chart(&["application/vnd.oci.image.layer.v1.tar+gzip"]).unwrap_err().message.contains("not a Helm"));
        assert!(chart(&CHART_TYPES).unwrap_err().message.contains("more than one"));
    }

    #[test]
    fn a_digest_that_would_change_a_url_is_refused() {
        assert_eq!(with_layers(&CHART_TYPES[..1], "../../other/blobs/x"), None);
        assert_eq!(Manifest::parse(br#"{"errors": []}"#), None);
    }
}
