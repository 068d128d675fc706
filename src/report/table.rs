//! A plain table for a terminal.

use std::io::{self, Write};

use console::{Alignment, measure_text_width, pad_str};

use crate::text::printable;

/// Columns of figures are set flush right.
pub fn write(header: &[&str], rows: &[Vec<String>], out: &mut impl Write) -> io::Result<()> {
    let header: Vec<String> = header.iter().map(|&name| name.to_owned()).collect();
    let lines: Vec<Vec<String>> =
        [&header].into_iter().chain(rows).map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let layout = |column: usize| {
        let is_figure = |row: &Vec<String>| row[column].replace(',', "").parse::<f64>().is_ok();
        let alignment = if lines[1..].iter().all(is_figure) { Alignment::Right } else { Alignment::Left };
        (lines.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0), alignment)
    };
    let layouts: Vec<_> = (0..header.len()).map(layout).collect();
    lines.iter().try_for_each(|row| {
        let cells: Vec<_> =
            row.iter().zip(&layouts).map(|(cell, &(width, alignment))| pad_str(cell, width, alignment, None)).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())
    })
}
