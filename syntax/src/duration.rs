//! Durations as Go writes them, and with days of 24 hours.

use std::time::Duration;

/// A duration such as `1h30m` or `1.5s`. It is never negative; `0` and the empty text are zero.
pub fn parse(text: &str) -> Option<Duration> {
    let in_number = |character: char| character.is_ascii_digit() || character == '.';
    let (mut rest, mut total) = (text.trim_start_matches('+'), Duration::ZERO);
    while !matches!(rest, "" | "0") {
        let (number, tail) = rest.split_at(rest.find(|character| !in_number(character))?);
        let (unit, tail) = tail.split_at(tail.find(in_number).unwrap_or(tail.len()));
        let seconds = match unit {
            "ns" => 1e-9,
            // The micro sign, and the Greek letter.
            "us" | "\u{b5}s" | "\u{3bc}s" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            "d" => 86_400.0,
            _ => return None,
        };
        total = total.checked_add(Duration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds).ok()?)?;
        rest = tail;
    }
    Some(total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_add_up_to_the_nanosecond() {
        let cases = [
            ("1h30m", 5_400_000_000_000),
            ("1.5d1h", 133_200_000_000_000),
            ("+1.5s", 1_500_000_000),
            (".5m0", 30_000_000_000),
            ("300ms", 300_000_000),
            ("1us1µs1μs7ns", 3007),
            ("0", 0),
            ("", 0),
        ];
        for (text, nanoseconds) in cases {
            assert_eq!(parse(text), Some(Duration::from_nanos(nanoseconds)), "{text}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["30", "1w", "-5s", "+-5s", "1h 30m", "1h-5m", "s", "1.2.3s", "1e3s", "99999999999999999999h"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
