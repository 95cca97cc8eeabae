//! Which IP addresses are not on the public internet, after IANA's special-purpose registries.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// What an address is, if it is not public.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum AddressKind {
    /// This machine. Connecting to `0.0.0.0` or `::` reaches it too.
    Loopback,
    LinkLocal,
    /// With carrier-grade NAT's range, which clusters use for pods.
    Private,
    /// For documentation, benchmarks, multicast or the future.
    Reserved,
}

impl fmt::Display for AddressKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Loopback => "loopback",
            Self::LinkLocal => "link-local",
            Self::Private => "private",
            Self::Reserved => "reserved",
        })
    }
}

/// `None` for a public address. An IPv6 address that carries an IPv4 one is judged by that.
pub fn non_public(address: IpAddr) -> Option<AddressKind> {
    match address {
        IpAddr::V4(address) => v4(address),
        IpAddr::V6(address) => v6(address),
    }
}

fn v4(address: Ipv4Addr) -> Option<AddressKind> {
    Some(match address.octets() {
        [127, ..] | [0, 0, 0, 0] => AddressKind::Loopback,
        [169, 254, ..] => AddressKind::LinkLocal,
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => AddressKind::Private,
        // Azure's platform address looks public, and is served by each virtual machine's own host.
        [168, 63, 129, 16] => AddressKind::Private,
        [0 | 224.., ..] | [192, 0, 0 | 2, _] | [192, 88, 99, _] => AddressKind::Reserved,
        [198, 18 | 19, ..] | [198, 51, 100, _] | [203, 0, 113, _] => AddressKind::Reserved,
        _ => return None,
    })
}

fn v6(address: Ipv6Addr) -> Option<AddressKind> {
    let carried = |high: u16, low: u16| v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    Some(match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 0 | 1] => AddressKind::Loopback,
        // Mapped, NAT64 and 6to4.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            return carried(high, low);
        }
        [0xfe80..=0xfebf, ..] => AddressKind::LinkLocal,
        [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] | [0x64, 0xff9b, 1, ..] => AddressKind::Private,
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => AddressKind::Reserved,
        [0x2000..=0x3fff, ..] => return None,
        _ => AddressKind::Reserved,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::AddressKind::*;
    use super::*;

    #[test]
    fn each_range_is_known_up_to_its_edges() {
        for (expected, addresses) in [
            (Some(Loopback), "127.0.0.1 127.255.255.255 0.0.0.0 ::1 :: ::ffff:127.0.0.1 64:ff9b::7f00:1"),
            (Some(LinkLocal), "169.254.0.0 169.254.255.255 fe80::1 febf::1 ::ffff:169.254.1.1 2002:a9fe:101::"),
            (Some(Private), "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 100.64.0.0"),
            (Some(Private), "100.127.255.255 168.63.129.16 fc00::1 fdff::1 fec0::1 64:ff9b:1::1 64:ff9b::a00:1"),
            (Some(Reserved), "0.1.2.3 192.0.0.8 192.0.2.1 192.88.99.1 198.18.0.0 198.19.255.255 198.51.100.1"),
            (Some(Reserved), "203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 ff02::1 2001:db8::1 2001::1 3fff::1"),
            (Some(Reserved), "::10.0.0.1 ::ffff:0:10.0.0.1 100::1 5f00::1"),
            (None, "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0"),
            (None, "169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.1 192.169.0.0 198.20.0.0"),
            (None, "223.255.255.255 2001:200::1 2600::1 ::ffff:11.0.0.1 64:ff9b::b00:1 2002:b00:1::"),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(non_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 4096, ..Config::default() })]

        #[test]
        fn no_wrapping_hides_what_the_standard_library_calls_special(bits: u32) {
            let address = Ipv4Addr::from(bits);
            let kind = non_public(address.into());
            let special = address.is_loopback() || address.is_private() || address.is_link_local()
                || address.is_multicast() || address.is_documentation();
            prop_assert!(kind.is_some() || !special);
            let bits = u128::from(bits);
            for wrapped in [0xffff << 32 | bits, 0x64_ff9b << 96 | bits, 0x2002 << 112 | bits << 80] {
                prop_assert_eq!(non_public(Ipv6Addr::from(wrapped).into()), kind);
            }
        }
    }
}
