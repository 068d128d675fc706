//! The checksums that some providers build into their tokens. They are verified offline: no key is ever tried.

use crate::scan::rules::Checksum;

impl Checksum {
    pub(super) fn holds_for(self, token: &str) -> bool {
        self.verify(token).unwrap_or(false)
    }

    fn verify(self, token: &str) -> Option<bool> {
        let digits = if matches!(self, Self::Crc32Base62) { 6 } else { 8 };
        let (head, written) = token.split_at_checked(token.len().checked_sub(digits)?)?;
        let hex = || u32::from_str_radix(written, 16).ok();
        let (covered, written) = match self {
            Self::Crc32Base62 => (head.split_once('_')?.1, base62(written)?),
            Self::Crc32Hex => (head.split_once('_')?.1, hex()?),
            Self::Crc32HexWhole => (head, hex()?),
            Self::Crc32HexLe => (head.strip_suffix('_')?, hex()?.swap_bytes()),
        };
        Some(crc32fast::hash(covered.as_bytes()) == written)
    }
}

fn base62(digits: &str) -> Option<u32> {
    digits.chars().try_fold(0_u32, |number, digit| {
        let value = digit.to_digit(36)? + if digit.is_ascii_lowercase() { 26 } else { 0 };
        number.checked_mul(62)?.checked_add(value)
    })
}
