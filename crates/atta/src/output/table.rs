//! Formats tables whose columns line up, also with Japanese text.

use console::{Alignment, measure_text_width, pad_str};

use super::terminal::safe;

/// The first row is the heading. `numeric` columns are aligned to the right.
pub fn table(rows: &[Vec<String>], numeric: std::ops::Range<usize>) -> String {
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| safe(cell).replace(['\n', '\t'], " ")).collect()).collect();
    let width = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(column, cell)| {
            pad_str(
                cell,
                widths[column],
                if numeric.contains(&column) { Alignment::Right } else { Alignment::Left },
                None,
            )
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
