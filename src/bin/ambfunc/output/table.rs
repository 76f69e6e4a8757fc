//! The list of detections, as CSV.

use ambfunc::Result;
use ambfunc::internal::LineWriter;
use ambfunc::pipeline::{Column, MapInfo, Target};

pub struct Table {
    pub lines: LineWriter,
    columns: Vec<&'static Column>,
    has_header: bool,
}

impl Table {
    pub fn new(lines: LineWriter, info: &MapInfo) -> Self {
        Self { lines, columns: info.target_columns().collect(), has_header: false }
    }

    /// The header goes out with the first frame, even an empty one.
    pub fn add(&mut self, targets: &[Target]) -> Result<()> {
        let mut text = String::new();
        if !std::mem::replace(&mut self.has_header, true) {
            text = self.line(|column| column.name.into());
        }
        for target in targets {
            text += &self.line(|&Column { decimals, of, .. }| {
                of(target).map_or(String::new(), |figure| format!("{figure:.decimals$}"))
            });
        }
        self.lines.write(&text)
    }

    fn line(&self, cell: impl Fn(&Column) -> String) -> String {
        self.columns.iter().copied().map(cell).collect::<Vec<_>>().join(",") + "\n"
    }
}
