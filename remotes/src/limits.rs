//! The limits on what other servers send. Sizes are in bytes.

/// A chart's archive or an artifact's layer, as it is downloaded.
pub const ARCHIVE: u64 = 20 << 20;
/// A file that a kustomization names by its URL.
pub const FILE: u64 = 20 << 20;
/// The archives and files of one load together, as they are held in memory.
pub const LOAD: u64 = 128 << 20;
/// How many different charts, repositories, artifacts and files one load may ask for.
pub const REQUESTS: usize = 500;
/// An `index.yaml`, uncompressed. It is never held in memory.
pub const INDEX: u64 = 256 << 20;
/// One value of an index that has to be parsed, or one entry of an index in JSON.
pub const INDEX_VALUE: u64 = 256 << 10;
/// The anchors of an index and their values, together.
pub const INDEX_ANCHORS: usize = 2 << 20;
/// A git repository's list of refs.
pub const REF_LISTING: u64 = 16 << 20;
/// One fetch from a git repository.
pub const PACK: u64 = 256 << 20;
/// A cosign signature's payload or bundle. A larger one does not count.
pub const SIGNATURE: u64 = 64 << 10;
/// How many of a manifest's cosign signatures are tried, in each of the two formats.
pub const SIGNATURES: usize = 32;
/// The redirects of one request.
pub const REDIRECTS: usize = 10;
/// A URL.
pub const URL: usize = 2048;
/// A version, a range or the name of a ref.
pub const VERSION: usize = 256;
/// The cache. Past this, what was used longest ago is deleted, unless it is retained.
pub const CACHE: u64 = 512 << 20;
