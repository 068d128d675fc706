//! The README's chart: a group of bars for each repository, as shares of its longest.

use crate::page::in_docs;

const ROW: usize = 26;
const LABELS: usize = 150;
const LONGEST_BAR: f64 = 480.0;

pub type Group = (String, Vec<(&'static str, usize)>);

pub fn draw(groups: &[Group]) {
    let (mut shapes, mut y) = (String::new(), 0);
    for (title, bars) in groups {
        y += ROW + 8;
        shapes += &format!("<text x='16' y='{y}' font-weight='bold'>{title}</text>\n");
        let longest = bars.iter().map(|&(_, units)| units).max().unwrap() as f64;
        for &(name, units) in bars {
            y += ROW;
            let width = (units as f64 / longest * LONGEST_BAR).ceil() as usize;
            let colour = if name == "turnstop" { "#0969da" } else { "#8c959f" };
            shapes += &format!(
                "<text x='16' y='{y}'>{name}</text><rect x='{LABELS}' y='{}' width='{width}' height='18' fill='{colour}'/>\
                 <text x='{}' y='{y}'>{units}</text>\n",
                y - 14,
                LABELS + width + 8
            );
        }
    }
    let svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='{}' font-family='sans-serif' font-size='14'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{shapes}</svg>\n",
        y + ROW
    );
    std::fs::write(in_docs("units.svg"), svg).unwrap();
}
