//! Which credential helper serves an image.

use croft_config::AllowedRemote;
use croft_registry::Repository;
use croft_registry::reference::canonical_host;

/// That of the longest `oci://` entry in `remotes` that fits.
pub(super) fn helper_for<'a>(remotes: &'a [AllowedRemote], repository: &Repository) -> Option<&'a str> {
    // A mirrored entry's login is the mirror's, and some helpers hand out their token for any host.
    let fit = |remote: &AllowedRemote| depth(remote.mirror.as_ref().unwrap_or(&remote.url), repository);
    let fitting = remotes.iter().filter_map(|remote| Some((fit(remote)?, remote.credential_helper.as_deref())));
    fitting.max()?.1
}

/// How many of the repository's folders the prefix has, if it is one.
fn depth(prefix: &str, repository: &Repository) -> Option<usize> {
    let (_, rest) = prefix.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("oci"))?;
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let folders: Vec<_> = path.split('/').filter(|folder| !folder.is_empty()).collect();
    let is_below = repository.path.split('/').collect::<Vec<_>>().starts_with(&folders);
    (canonical_host(host) == repository.host && is_below).then_some(folders.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_fits_by_whole_host_port_and_folders() {
        let repository = Repository { host: "reg.example".into(), path: "shop/web".into() };
        for (prefix, expected) in [
            ("oci://reg.example", Some(0)),
            ("OCI://Reg.Example/shop/", Some(1)),
            ("oci://reg.example/shop/web", Some(2)),
            ("oci://reg.example/sho", None),
            ("oci://reg.example/shop/web/more", None),
            ("oci://reg.example:5000", None),
            ("oci://reg", None),
            ("https://reg.example", None),
            ("*", None),
        ] {
            assert_eq!(depth(prefix, &repository), expected, "{prefix}");
        }
    }
}
