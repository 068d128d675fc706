//! A rule file can name a list or a piece of a pattern once, under `[define]`, and use it in many rules.
//!
//! The build script shares this file, so it depends on `toml` alone.

use toml::{Table, Value};

/// Replaces each list item `@name` and each `(?&name)` in a string. A fault comes with its dotted key.
pub fn expand(file: &mut Table) -> Result<(), (String, String)> {
    let definitions = match file.remove("define") {
        Some(Value::Table(definitions)) => definitions,
        Some(_) => return Err(("define".into(), "expected a table".into())),
        None => Table::new(),
    };
    file.iter_mut().try_for_each(|(key, value)| expand_value(value, key, &definitions))
}

fn expand_value(value: &mut Value, key: &str, definitions: &Table) -> Result<(), (String, String)> {
    match value {
        _ if key.ends_with(".matches") || key.ends_with(".ignores") => {}
        Value::Table(table) => {
            for (name, inner) in table {
                expand_value(inner, &format!("{key}.{name}"), definitions)?;
            }
        }
        Value::Array(items) => {
            for (index, mut item) in std::mem::take(items).into_iter().enumerate() {
                // Keywords such as `@csrf_exempt` start the same way, so an unknown name stays as it is.
                match item.as_str().and_then(|text| definitions.get(text.strip_prefix('@')?)?.as_array()) {
                    Some(list) => items.extend(list.iter().cloned()),
                    None => {
                        expand_value(&mut item, &format!("{key}.{index}"), definitions)?;
                        items.push(item);
                    }
                }
            }
        }
        Value::String(text) => {
            for (name, piece) in definitions.iter().filter_map(|(name, piece)| Some((name, piece.as_str()?))) {
                *text = text.replace(&format!("(?&{name})"), &format!("(?:{piece})"));
            }
            if text.contains("(?&") {
                return Err((key.into(), "it uses a `(?&name)` that [define] does not hold".into()));
            }
        }
        _ => {}
    }
    Ok(())
}
