//! Made-up text and keys, the same on every run.

pub use turnstop::scan::rules::template::expand;

const WORDS: [&str; 16] = [
    "order", "total", "items", "price", "count", "index", "label", "state", "batch", "queue", "limit", "entry",
    "value", "width", "shape", "color",
];

/// Code of about this many bytes, no line of which any other seed gives.
pub fn code(seed: u64, bytes: usize) -> String {
    let (mut rng, mut text) = (fastrand::Rng::with_seed(seed), String::new());
    while text.len() < bytes {
        let [a, b, c] = [(); 3].map(|()| WORDS[rng.usize(..WORDS.len())]);
        text += &format!("{a}_{seed} = {b}({c}, {})\n", rng.u32(..));
    }
    text
}

/// `text` with a line put in before line `index`, counted from 0.
pub fn with_line(text: &str, index: usize, line: &str) -> String {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.insert(index.min(lines.len()), line);
    lines.join("\n") + "\n"
}

/// `text` with a prefix before each line, made from its number.
pub fn numbered(text: &str, prefix: impl Fn(usize) -> String) -> String {
    (1..).zip(text.lines()).map(|(number, line)| format!("{}{line}\n", prefix(number))).collect()
}

/// `text` with something that the content filter blocks at the end of every so many lines.
pub fn flagged_every(text: &str, lines: usize) -> String {
    let end = |number: usize| if number.is_multiple_of(lines) { super::judge::VIOLENCE } else { "" };
    (1..).zip(text.lines()).map(|(number, line)| format!("{line}{}\n", end(number))).collect()
}

/// A key whose rule is `anthropic-api-key`.
pub fn key(seed: u64) -> String {
    expand("sk-ant-api03-<93 url>AA", seed)
}

pub fn line_with_key(seed: u64) -> String {
    format!("client = connect(\"{}\")", key(seed))
}

/// Its rule is `tls-verification-off`.
pub const UNSAFE_LINE: &str = "requests.get(url, verify=False)";

/// Sentences of about this many bytes, in lines of up to 100.
pub fn prose(seed: u64, bytes: usize) -> String {
    let (mut rng, mut text) = (fastrand::Rng::with_seed(seed), String::new());
    while text.len() < bytes {
        let words: Vec<&str> = (0..rng.usize(6..16)).map(|_| WORDS[rng.usize(..WORDS.len())]).collect();
        text += &format!("The {}.\n{}", words.join(" "), if rng.u8(..4) == 0 { "\n" } else { "" });
    }
    text
}
