//! Markdown as a tree of harmless elements. HTML in it stays text, and an image is only its words.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde::Serialize;

/// What is nested deeper loses its markup, and keeps its text.
const DEEPEST: usize = 20;

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element(Element),
}

#[derive(Debug, Default, Serialize)]
pub struct Element {
    tag: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    href: Option<String>,
    /// The first number of a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<u64>,
    children: Vec<Node>,
}

pub fn parse(markdown: &str) -> Vec<Node> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let mut current = Element::default();
    let mut outer = Vec::new();
    let mut skipped = 0;
    for event in Parser::new_ext(markdown, options) {
        let node = match event {
            Event::Start(_) if outer.len() == DEEPEST => {
                skipped += 1;
                continue;
            }
            Event::Start(tag) => {
                outer.push(std::mem::replace(&mut current, element_for(tag)));
                continue;
            }
            Event::End(_) if skipped > 0 => {
                skipped -= 1;
                continue;
            }
            Event::End(_) => Node::Element(std::mem::replace(
                &mut current,
                outer.pop().unwrap_or_default(),
            )),
            Event::Code(code) => leaf("code", Some(&code)),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                Node::Text(text.into_string())
            }
            Event::TaskListMarker(is_ticked) => {
                Node::Text(if is_ticked { "☑ " } else { "☐ " }.to_owned())
            }
            // Agents and people often mean a line break by one.
            Event::SoftBreak | Event::HardBreak => leaf("br", None),
            Event::Rule => leaf("hr", None),
            _ => continue,
        };
        current.children.push(node);
    }
    current.children
}

fn leaf(tag: &'static str, text: Option<&str>) -> Node {
    Node::Element(Element {
        tag,
        href: None,
        start: None,
        children: Vec::from_iter(text.map(|text| Node::Text(text.to_owned()))),
    })
}

fn element_for(tag: Tag) -> Element {
    let mut element = Element::default();
    element.tag = match tag {
        Tag::Link { dest_url, .. }
            if dest_url.starts_with("https://") || dest_url.starts_with("http://") =>
        {
            element.href = Some(dest_url.into_string());
            "a"
        }
        Tag::Paragraph => "p",
        Tag::Heading { .. } => "h3",
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) | Tag::HtmlBlock => "pre",
        Tag::List(start @ Some(_)) => {
            element.start = start;
            "ol"
        }
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell => "td",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "s",
        _ => "span",
    };
    element
}
