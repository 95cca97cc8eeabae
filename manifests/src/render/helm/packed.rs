//! Charts as `helm package` packs them.

use std::io::{self, Read};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use crate::limits;

/// Each file by its path in the chart.
pub(super) type Files = Vec<(String, Vec<u8>)>;

/// `allowance` is how many more bytes all of a chart's archives may unpack to.
pub(super) fn unpack(archive: &[u8], allowance: &mut u64) -> io::Result<Files> {
    let mut reader = tar::Archive::new(GzDecoder::new(archive).take(*allowance));
    let files = read_files(&mut reader);
    *allowance = reader.into_inner().limit();
    if *allowance == 0 {
        return Err(io::Error::other(format!("it unpacks to more than {} MiB", limits::UNPACKED_BYTES >> 20)));
    }
    files
}

fn read_files(archive: &mut tar::Archive<impl Read>) -> io::Result<Files> {
    let mut files = Vec::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        if !entry.header().entry_type().is_file() {
            continue;
        }
        let path = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
        // The first folder is the chart's own.
        let parts: Vec<_> = path.split('/').skip(1).filter(|part| !matches!(*part, "" | ".")).collect();
        if parts.contains(&"..") {
            return Err(io::Error::other("a path in it leads out of the chart"));
        }
        let mut content = Vec::new();
        entry.read_to_end(&mut content)?;
        files.extend((!parts.is_empty()).then(|| (parts.join("/"), content)));
    }
    Ok(files)
}

pub(super) fn pack(files: &Files) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o600);
        archive.append_data(&mut header, format!("chart/{path}"), &content[..])?;
    }
    archive.into_inner()?.finish()
}
