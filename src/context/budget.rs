//! Fits files into the byte budgets. Nothing is cut or left out without a notice.

use super::sources::Item;
use crate::config::Budgets;
use crate::error::{Doing, Result};
use crate::project::criteria::Requirement;
use crate::project::documents::without_placeholders;
use crate::{files, text};

/// Kept free for the line that counts the files for which not even a line had room.
const LAST_NOTICE: usize = 100;

struct Block {
    /// The file's content under its heading, unless it is no text.
    full: Option<String>,
    /// The line that stands in for it.
    mention: String,
    is_cut: bool,
    is_chosen: bool,
}

/// The items as blocks of text, in their own order.
pub fn fit(items: &[Item], budgets: Budgets, warnings: &mut Vec<String>) -> Result<String> {
    let mut blocks = items
        .iter()
        .map(|item| block(item, budgets))
        .collect::<Result<Vec<_>>>()?;
    let total = budgets.total.saturating_sub(LAST_NOTICE);
    // Mentions get up to a quarter ahead of content, so that the agent learns what else there is to read.
    let mut reserved = blocks
        .iter()
        .map(|block| block.mention.len())
        .sum::<usize>()
        .min(total / 4);
    let mut used = 0;
    // Documents first, then whole files, then cut ones: a large file never crowds out a small spec.
    let mut claims: Vec<usize> = (0..items.len()).collect();
    claims.sort_by_key(|&index| {
        (
            !items[index].is_document,
            !items[index].is_document && blocks[index].is_cut,
        )
    });
    for index in claims {
        let block = &mut blocks[index];
        let others = reserved.saturating_sub(block.mention.len());
        if let Some(full) = block
            .full
            .as_ref()
            .filter(|full| used + full.len() + others <= total)
        {
            used += full.len();
            reserved = others;
            block.is_chosen = true;
        }
    }
    let mut text = String::new();
    let mut unmentioned = 0;
    for (block, item) in blocks.iter().zip(items) {
        let name = &item.name;
        match &block.full {
            Some(full) if block.is_chosen => {
                text.push_str(full);
                if block.is_cut {
                    warnings.push(format!(
                        "{name} is over its budget, so the prompt has only its start"
                    ));
                }
                continue;
            }
            _ if item.is_only_named => {}
            Some(_) => warnings.push(format!(
                "{name} does not fit the prompt's budget and is only listed"
            )),
            None => warnings.push(format!("{name} is not UTF-8 text and is only listed")),
        }
        if used + block.mention.len() <= total {
            used += block.mention.len();
            text.push_str(&block.mention);
        } else {
            unmentioned += 1;
        }
    }
    if unmentioned > 0 {
        text.push_str(&format!(
            "[{unmentioned} more files did not fit; the task's .jsonl manifests or .trellis/spec have them]\n\n"
        ));
    }
    Ok(text)
}

/// `markdown` without the headings below the title that have nothing under them.
fn without_empty_sections(markdown: &str) -> String {
    let lines = Vec::from_iter(markdown.split_inclusive('\n'));
    let sections = lines.chunk_by(|_, next| !next.starts_with("## "));
    let kept = sections.filter(|section| {
        !section[0].starts_with("## ") || section[1..].iter().any(|line| !line.trim().is_empty())
    });
    kept.flatten().copied().collect()
}

fn block(item: &Item, budgets: Budgets) -> Result<Block> {
    let limit = if item.is_document {
        budgets.document
    } else {
        budgets.file
    }
    .min(files::MAX_BYTES as usize);
    let name = &item.name;
    let size = item.path.metadata().doing("read", &item.path)?.len();
    // Four times the limit is enough for UTF-16 with CRLF, and puts a torn last character past the cut.
    let start = files::read_start(&item.path, 4 * limit as u64 + 8)?;
    let mut content = files::with_lf(&encoding_rs::UTF_8.decode(&start).0);
    if item.is_document {
        if item.omits_criteria {
            content = without_empty_sections(&Requirement::read(&content).without_criteria());
        }
        content = without_placeholders(&content);
    }
    let kept = text::head(&content, limit);
    let is_cut = kept.len() < content.len();
    let is_text = !kept.contains('\0')
        && kept.matches(char::REPLACEMENT_CHARACTER).count() <= kept.len() / 100;
    let notice = if is_cut {
        format!(
            "\n[cut after {} bytes: {name} has {size} bytes; read the rest there]",
            kept.len()
        )
    } else {
        String::new()
    };
    let why = if item.is_only_named {
        "read it if your part needs it"
    } else if is_text {
        "over the budget; read it yourself"
    } else {
        "not text"
    };
    let reason = if item.reason.is_empty() {
        String::new()
    } else {
        format!(": {}", text::one_line(&item.reason, 200))
    };
    Ok(Block {
        full: (is_text && !item.is_only_named).then(|| {
            format!(
                "=== {name} ===\n{}{notice}\n\n",
                kept.trim_end_matches('\n')
            )
        }),
        mention: format!("[not included ({why}): {name}, {size} bytes{reason}]\n\n"),
        is_cut,
        is_chosen: false,
    })
}
