//! TOML as people type and paste it: what can only mean one thing is mended, and the rest is explained.

use crate::diagnostic::{Report, Span};
use crate::syntax::{is_minus, is_name_part, is_space};

/// A file's text as strict TOML, and the way back to the positions that the user sees.
pub(super) struct Repaired {
    pub toml: String,
    /// The offset in the original of each byte of `toml`, and of its end.
    origins: Vec<u32>,
}

impl Repaired {
    /// Mends curly quotes, odd spaces and minus signs outside strings, and quotes keys in other alphabets.
    pub fn new(text: &str) -> Self {
        let mut repaired = Self { toml: String::with_capacity(text.len()), origins: Vec::new() };
        let mut at = 0;
        while let Some(first) = text[at..].chars().next() {
            let rest = &text[at..];
            at += match first {
                '#' => repaired.copy(at, &rest[..rest.find('\n').unwrap_or(rest.len())]),
                // A Markdown fence that was copied along with the text.
                '`' if rest.starts_with("```") && (at == 0 || text[..at].ends_with('\n')) => {
                    repaired.replace(at, first, '#')
                }
                _ if straight_quote(first).is_some() => repaired.string(at, rest),
                _ if is_name_part(first) => repaired.word(at, rest),
                _ if !first.is_ascii() && is_space(first) => repaired.replace(at, first, ' '),
                _ if is_minus(first) => repaired.replace(at, first, '-'),
                _ => repaired.copy(at, &rest[..first.len_utf8()]),
            };
        }
        repaired.origins.push(text.len() as u32);
        repaired
    }

    /// Where a byte of the strict text came from.
    pub fn origin(&self, offset: usize) -> usize {
        self.origins[offset.min(self.toml.len())] as usize
    }

    pub fn span(&self, range: std::ops::Range<usize>) -> Span {
        Span { start: self.origin(range.start), end: self.origin(range.end) }
    }

    /// Each of these methods returns how many bytes of the original it has used.
    fn copy(&mut self, at: usize, text: &str) -> usize {
        self.toml.push_str(text);
        self.origins.extend((at..at + text.len()).map(|offset| offset as u32));
        text.len()
    }

    fn replace(&mut self, at: usize, original: char, ascii: char) -> usize {
        self.toml.push(ascii);
        self.origins.push(at as u32);
        original.len_utf8()
    }

    fn word(&mut self, at: usize, rest: &str) -> usize {
        let (word, after) = rest.split_at(rest.find(|c| !is_name_part(c)).unwrap_or(rest.len()));
        if word.is_ascii() || !after.trim_start_matches(is_space).starts_with(['=', '.']) {
            return self.copy(at, word);
        }
        self.copy(at, "\"");
        self.copy(at, word);
        self.copy(at + word.len(), "\"");
        word.len()
    }

    fn string(&mut self, at: usize, rest: &str) -> usize {
        if let Some(fence) = ["\"\"\"", "'''"].into_iter().find(|fence| rest.starts_with(fence)) {
            let body = rest[3..].find(fence).map_or(rest.len(), |end| end + 6);
            return self
                .copy(at, &rest[..body + rest[body..].bytes().take_while(|&b| b == fence.as_bytes()[0]).count()]);
        }
        let opening = rest.chars().next().unwrap_or_default();
        let quote = straight_quote(opening).unwrap_or_default();
        let body = &rest[self.replace(at, opening, quote)..];
        // Curly quotes inside a straight string are its content.
        let closes = |c: char| c == quote || (opening != quote && straight_quote(c) == Some(quote));
        let mut escaped = false;
        let end = body.char_indices().find(|&(_, c)| {
            let ends = c == '\n' || (closes(c) && !escaped);
            escaped = quote == '"' && c == '\\' && !escaped;
            ends
        });
        let start = at + opening.len_utf8();
        let used = self.copy(start, &body[..end.map_or(body.len(), |(offset, _)| offset)]);
        let closing = end.filter(|&(_, c)| closes(c)).map_or(0, |(_, c)| self.replace(start + used, c, quote));
        opening.len_utf8() + used + closing
    }

    /// A syntax error of TOML, with the remedy for the usual slips.
    pub fn explain(&self, error: &toml::de::Error) -> Report {
        let range = error.span().filter(|range| self.toml.is_char_boundary(range.start)).unwrap_or_default();
        let start = self.toml[..range.start].rfind('\n').map_or(0, |end| end + 1);
        let line = self.toml[start..].lines().next().unwrap_or_default();
        Report::new(self.span(range), format!("this is not valid TOML: {}", error.message()))
            .help_if(remedy(error.message(), line.split('#').next().unwrap_or_default().trim()))
    }
}

fn straight_quote(character: char) -> Option<char> {
    match character {
        '"' | '“' | '”' | '„' | '«' | '»' => Some('"'),
        '\'' | '‘' | '’' => Some('\''),
        _ => None,
    }
}

fn remedy(message: &str, line: &str) -> Option<String> {
    if message.contains("duplicate") {
        return Some("give each key and each [table] once; a second file of measurements is another [[data]]".into());
    }
    if line.contains('\\') {
        return Some("write a path with forward slashes, as in \"data/run.csv\"".into());
    }
    if message.contains("missing comma") && line.starts_with(['"', '\'']) {
        return Some("put a comma after the item before this one".into());
    }
    if line.matches('"').count() % 2 == 1 {
        return Some("close the text with `\"` on the same line".into());
    }
    let (key, value) = line.split_once('=').map(|(key, value)| (key.trim(), value.trim()))?;
    if value.is_empty() || value.contains(['"', '\'', '{']) || line.len() > 200 {
        return None;
    }
    if !key.chars().all(is_name_part) || key.is_empty() {
        return Some(
            "a key is a plain name, and a statement goes in quotes, inside `equations` or `conditions`".into(),
        );
    }
    let written = |item: &str| match item.trim().parse::<f64>() {
        Ok(number) => crate::wording::number(number),
        Err(_) => format!("\"{}\"", item.trim()),
    };
    if let Some(items) = value.strip_prefix('[') {
        let items: Vec<String> = items.trim_end_matches(']').split(',').map(written).collect();
        return Some(format!("names and expressions go in quotes: `{key} = [{}]`", items.join(", ")));
    }
    Some(match value.replace(',', ".").parse::<f64>() {
        Ok(number) => format!("write the number as `{key} = {number:?}`"),
        Err(_) if ["true", "false"].contains(&&*value.to_lowercase()) => format!("write `{}`", value.to_lowercase()),
        Err(_) => format!("anything but a plain number goes in quotes, with no unit: `{key} = \"{value}\"`"),
    })
}
