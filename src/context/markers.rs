//! Completion markers, which stand in for gates in a project that has none.

use serde::Serialize;

use crate::agent::reply::undecorated;
use crate::error::Result;
use crate::project::manifest::Manifest;
use crate::project::{Project, Task};
use crate::text;

/// A word that an agent gives in place of a gate, and the check that it stands for.
#[derive(Debug, Clone, Serialize)]
pub struct Marker {
    /// Letters, digits and underscores only, so that an agent can print it back.
    pub text: String,
    pub reason: String,
}

/// One marker for each distinct reason in the task's `check.jsonl`.
pub fn of(project: &Project, task: &Task) -> Result<Vec<Marker>> {
    let mut markers: Vec<Marker> = Vec::new();
    for row in Manifest::read(project, &task.dir.join("check.jsonl"))?.rows {
        let words = words(&row.reason.to_uppercase());
        let text = format!("{words}_FINISH");
        if !words.is_empty() && markers.iter().all(|marker| marker.text != text) {
            markers.push(Marker {
                text,
                reason: text::one_line(&row.reason, 300),
            });
        }
    }
    if markers.is_empty() {
        markers.push(Marker {
            text: "ALL_CHECKS_FINISH".to_owned(),
            reason: "the whole review".to_owned(),
        });
    }
    Ok(markers)
}

/// The markers that do not stand on a line of their own in `message`.
pub fn missing<'a>(markers: &'a [Marker], message: &str) -> Vec<&'a str> {
    let lines: Vec<String> = message.lines().map(undecorated).collect();
    let is_present = |marker: &Marker| lines.contains(&marker.text);
    markers
        .iter()
        .filter(|marker| !is_present(marker))
        .map(|marker| marker.text.as_str())
        .collect()
}

fn words(text: &str) -> String {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}

#[cfg(test)]
mod tests {
    use super::{Marker, missing, words};
    use crate::property::check;

    #[test]
    fn a_marker_counts_under_any_decoration_and_never_in_a_sentence() {
        check(
            (
                "\\PC{0,9}[a-z登0-9]\\PC{0,9}",
                "(- |> |## |1\\. |- \\[x\\] )?",
                "|\\*\\*|`",
            ),
            |(reason, start, emphasis)| {
                let text = format!("{}_FINISH", words(&reason.to_uppercase()));
                let markers = [Marker {
                    text: text.clone(),
                    reason,
                }];
                assert!(
                    missing(
                        &markers,
                        &format!("Done.\n{start}{emphasis}{text}{emphasis}\n")
                    )
                    .is_empty()
                );
                assert_eq!(
                    missing(&markers, &format!("{start}no {emphasis}{text}{emphasis}")),
                    [&text]
                );
            },
        );
    }
}
