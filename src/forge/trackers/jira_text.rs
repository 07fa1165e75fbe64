//! Atlassian's document format, in which Jira gives descriptions and takes comments.

use serde::Deserialize;
use serde_json::{Value, json};

use super::types::{COLUMNS, Milestone};
use crate::text;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    r#type: String,
    text: String,
    attrs: Attributes,
    content: Vec<Node>,
    marks: Vec<Node>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attributes {
    level: usize,
    href: String,
    /// What a mention, an emoji or a card shows.
    text: Option<String>,
    url: Option<String>,
    /// A date's milliseconds since 1970, as a text.
    timestamp: String,
}

impl Node {
    /// Headings and lists are kept, since criteria are read from them. Of an unknown node, the text is kept.
    pub fn markdown(&self) -> String {
        let parts = || self.content.iter().map(Self::markdown);
        let joined = |between: &str| Vec::from_iter(parts()).join(between);
        let item = |bullet: &str, body: String| format!("{bullet}{}", body.replace('\n', "\n   "));
        let list = |bullet: &str| Vec::from_iter(parts().map(|body| item(bullet, body))).join("\n");
        match &*self.r#type {
            "text" => self
                .marks
                .iter()
                .fold(self.text.clone(), |text, mark| match &*mark.r#type {
                    "code" => format!("`{text}`"),
                    "strong" => format!("**{text}**"),
                    "strike" => format!("~~{text}~~"),
                    "link" => format!("[{text}]({})", mark.attrs.href),
                    _ => text,
                }),
            "hardBreak" => "\n".to_owned(),
            "paragraph" | "decisionItem" | "caption" => joined(""),
            "heading" => format!(
                "{} {}",
                "#".repeat(self.attrs.level.clamp(1, 6)),
                joined("")
            ),
            "bulletList" | "decisionList" => list("-  "),
            "orderedList" => list("1. "),
            "listItem" | "taskList" | "table" => joined("\n"),
            "taskItem" => item("- [ ] ", joined("")),
            "blockTaskItem" => item("- [ ] ", joined("\n")),
            "date" => {
                let time = self.attrs.timestamp.parse().ok();
                let time = time.and_then(|time| jiff::Timestamp::from_millisecond(time).ok());
                time.map_or(self.attrs.timestamp.clone(), |time| {
                    time.strftime("%F").to_string()
                })
            }
            "tableRow" => joined(" | "),
            "codeBlock" => format!("````\n{}\n````", joined("")),
            "blockquote" => text::indent(&joined("\n\n"), "> "),
            _ => self
                .attrs
                .text
                .clone()
                .or(self.attrs.url.clone())
                .unwrap_or_else(|| joined("\n\n")),
        }
    }
}

/// Nothing in it is read as markup.
pub fn comment(milestone: &Milestone, mark: &str) -> Option<Value> {
    let node = |kind: &str, content: Vec<Value>| json!({"type": kind, "content": content});
    // An empty text is refused.
    let words = |text: &str| {
        Vec::from_iter(
            (!text.is_empty()).then(|| json!({"type": "text", "text": text::printable(text)})),
        )
    };
    let paragraph = |text: &str| node("paragraph", words(text));
    let row = |kind: &str, cells: [&str; 4]| {
        node(
            "tableRow",
            cells.map(|cell| node(kind, vec![paragraph(cell)])).into(),
        )
    };
    let mut content = vec![paragraph(
        &milestone.headline.as_ref()?.replace(['`', '*'], ""),
    )];
    if !milestone.quotation.is_empty() {
        content.push(node("codeBlock", words(&milestone.quotation)));
    }
    if !milestone.criteria.is_empty() {
        let rows = milestone
            .criteria
            .iter()
            .map(|cells| row("tableCell", cells.each_ref().map(String::as_str)));
        content.push(node(
            "table",
            [row("tableHeader", COLUMNS)]
                .into_iter()
                .chain(rows)
                .collect(),
        ));
    }
    content.push(paragraph(mark));
    Some(json!({"type": "doc", "version": 1, "content": content}))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn both_kinds_of_checklist_item_are_items_and_a_date_is_written_out() {
        let text = |text: &str| json!({"type": "text", "text": text});
        let date = json!({"type": "date", "attrs": {"timestamp": "1798761600000"}});
        let paragraph = json!({"type": "paragraph", "content": [text("Orders before "), date]});
        let list = json!({"type": "taskList", "content": [
            {"type": "blockTaskItem", "content": [paragraph]},
            {"type": "taskItem", "content": [text("Refunds are negative")]},
        ]});
        let node: super::Node = serde_json::from_value(list).unwrap();
        assert_eq!(
            node.markdown(),
            "- [ ] Orders before 2027-01-01\n- [ ] Refunds are negative"
        );
    }
}
