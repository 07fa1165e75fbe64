//! Draws the dashboard. It is laid out for 80 columns by 24 rows, and uses more where there is more.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Cell, Paragraph, Row as TableRow, Table, TableState, Wrap};

use crate::reconcile::TaskState;
use crate::report::Group;
use crate::text;
use crate::watch::board::{Activity, Progress, Row, Sheet};

/// A diff that waits for a yes or a no.
pub struct Review {
    pub task: String,
    pub tree: String,
    pub lines: Vec<String>,
    pub scroll: usize,
}

/// From this width on there is room for the round, the gates and the time too.
const WIDE: u16 = 130;
const KEYS: &str = "j/k select   a approve   r retry   s suspend   u resume   q quit";
const REVIEW_KEYS: &str = "y approve   j/k scroll   any other key goes back";

/// What needs a person comes first and then what runs; those that are left alone come last.
pub fn ordered(sheet: &Sheet) -> Vec<(&String, &Row)> {
    let mut rows: Vec<_> = sheet.rows.iter().collect();
    rows.sort_by_key(|(_, row)| match (row.state(), row.meaning()) {
        (_, Some(meaning)) if meaning.group == Group::NeedsYou => (0, meaning.rank),
        (Some(TaskState::Reconciling), _) => (1, (Group::Running, 0)),
        (_, Some(meaning)) => (2, meaning.rank),
        (Some(_), None) => (3, (Group::Waiting, 0)),
        (None, _) => (4, (Group::Idle, 0)),
    });
    rows
}

/// A task counts once, in the group that `report` has it in.
fn counts(sheet: &Sheet) -> String {
    let group_of = |row: &Row| match row.state()? {
        TaskState::Reconciling => Some(Group::Running),
        _ => Some(row.meaning()?.group),
    };
    let count = |group| {
        let groups = sheet.rows.values().filter_map(group_of);
        groups.filter(|own| *own == group).count()
    };
    format!(
        "  {}: {} for you, {} running, {} ready, {} waiting",
        text::count(sheet.rows.len(), "task"),
        count(Group::NeedsYou),
        count(Group::Running),
        count(Group::Ready),
        count(Group::Waiting)
    )
}

pub fn draw(frame: &mut Frame, sheet: &Sheet, selected: &str, review: Option<&Review>) {
    let [top, body, bottom] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(frame.area());
    if let Some(review) = review {
        let question = format!("Approve {}?", text::one_line(&review.task, 70));
        frame.render_widget(Line::from(question).bold(), top);
        frame.render_widget(Line::from(REVIEW_KEYS).dim(), bottom);
        return draw_review(frame, review, body);
    }
    let rows = ordered(sheet);
    let index = rows.iter().position(|(name, _)| *name == selected);
    let index = index.unwrap_or(0);
    let counts = counts(sheet);
    frame.render_widget(Line::from(vec!["trellis watch".bold(), counts.into()]), top);
    frame.render_widget(Line::from(KEYS).dim(), bottom);

    let room = (usize::from(body.height) * 7 / 10).max(3);
    let is_cut = rows.len() + 1 > room;
    let visible = if is_cut { room - 2 } else { rows.len().max(1) };
    let [list, hidden, output, notice, page] = Layout::vertical([
        Length(visible as u16 + 1),
        Length(u16::from(is_cut)),
        Fill(1),
        Length(u16::from(!sheet.notice.is_empty())),
        Length(u16::from(sheet.page.is_some())),
    ])
    .areas(body);
    frame.render_widget(Line::from(sheet.notice.as_str()).yellow(), notice);
    frame.render_widget(Line::from(sheet.page.as_deref().unwrap_or_default()), page);
    // Only the rows in sight are built, however many tasks there are.
    let first = (index + 1).saturating_sub(visible);
    let below = rows.len().saturating_sub(first + visible);
    let count = text::count(first + below, "row");
    let words = format!("{count} hidden: {first} above, {below} more below");
    frame.render_widget(Line::from(words).yellow(), hidden);
    let is_wide = body.width >= WIDE;
    let shown = rows.iter().skip(first).take(visible);
    let titles = shown.clone().map(|(name, row)| title(name, row));
    let longest = titles
        .map(|title| console::measure_text_width(&title))
        .max();
    let widest = usize::from(body.width / 4).max(4);
    let title_width = longest.unwrap_or(0).clamp(4, widest) as u16;
    let mut columns = vec![
        ("TASK", Length(title_width)),
        ("STATE", Length(15)),
        ("PHASE", Length(13)),
    ];
    if is_wide {
        columns.extend([
            ("ROUND", Length(5)),
            ("GATES", Length(5)),
            ("TIME", Length(6)),
        ]);
    }
    columns.extend([("COST", Length(6)), ("REASON AND PULL REQUEST", Fill(1))]);
    let header = TableRow::new(columns.iter().map(|(name, _)| *name)).dim();
    let widths = columns.iter().map(|(_, width)| *width);
    let table =
        Table::new(shown.map(|(name, row)| cells(name, row, is_wide)), widths).header(header);
    frame.render_stateful_widget(
        table.row_highlight_style(Style::new().reversed()),
        list,
        &mut TableState::new().with_selected(index - first),
    );
    match rows.get(index) {
        Some((name, row)) => draw_output(frame, name, row, output),
        None => frame.render_widget(
            "No tasks yet. `trellis task create`, then `trellis task start`.",
            output,
        ),
    }
}

fn title(name: &str, row: &Row) -> String {
    match row.title.as_str() {
        "" => text::one_line(name, 100),
        title => text::one_line(title, 100),
    }
}

/// Why it rests, after its pull request; or else what it is doing.
fn reason(row: &Row, progress: &Progress, is_wide: bool) -> String {
    let Some(meaning) = row.meaning() else {
        return progress.lines.back().cloned().unwrap_or_default();
    };
    match progress.pr_url.as_deref() {
        Some(url) if is_wide && meaning.group == Group::Ready => {
            format!("{url}  {}", meaning.reason)
        }
        Some(url) => format!(
            "#{} {}",
            url.rsplit('/').next().unwrap_or_default(),
            meaning.reason
        ),
        None => meaning.reason.clone(),
    }
}

fn cells(name: &str, row: &Row, is_wide: bool) -> TableRow<'static> {
    let title = title(name, row);
    let (Some(state), Some(progress)) = (row.state(), &row.progress) else {
        let why = match &row.activity {
            Activity::LeftAlone(why) => why.clone(),
            _ => "queued".to_owned(),
        };
        let why = Cell::new(why).column_span(if is_wide { 7 } else { 4 });
        return TableRow::new([Cell::new(title), why]).dim();
    };
    let (word, needs_you) = match row.meaning() {
        Some(meaning) => (meaning.label, meaning.group == Group::NeedsYou),
        None if state == TaskState::Reconciling => ("Running", false),
        None => ("Pending", false),
    };
    let colour = match state {
        TaskState::Converged if needs_you => Color::Red,
        TaskState::Converged => Color::Green,
        TaskState::Stalled | TaskState::Invalid | TaskState::Blocked => Color::Red,
        TaskState::Waiting => Color::Yellow,
        TaskState::Reconciling | TaskState::Pending => Color::Cyan,
    };
    let done = progress.phases.iter().filter(|(_, done)| *done).count();
    let phase = text::one_line(&progress.phase, 10);
    let passed = progress.gates.values().filter(|ok| **ok).count();
    let gates = match progress.gates.len() {
        0 => "-".to_owned(),
        all => format!("{passed}/{all}"),
    };
    let busy = progress.busy_since.map(|since| since.elapsed());
    let seconds = (progress.seconds + busy.unwrap_or_default().as_secs_f64()) as u64;
    let cost = progress.usage.cost_usd;
    let mut cells = vec![
        Cell::new(title),
        Cell::new(word).fg(colour),
        Cell::new(format!("{done}/{} {phase}", progress.phases.len())),
        Cell::new(progress.round.clone()),
        Cell::new(gates),
        Cell::new(format!("{}:{:02}", seconds / 60, seconds % 60)),
        Cell::new(cost.map_or("-".to_owned(), |cost| format!("${cost:.2}"))),
        Cell::new(reason(row, progress, is_wide)),
    ];
    if !is_wide {
        cells.drain(3..6);
    }
    TableRow::new(cells)
}

fn draw_output(frame: &mut Frame, name: &str, row: &Row, area: Rect) {
    let (mut url, mut lines) = (String::new(), Vec::new());
    if let Some(progress) = &row.progress {
        url.extend(progress.pr_url.iter().map(|url| format!(" {url} ")));
        let room = usize::from(area.height.saturating_sub(1));
        let latest = progress
            .lines
            .range(progress.lines.len().saturating_sub(room)..);
        lines.extend(latest.map(|line| Line::from(line.as_str())));
    }
    let name = format!("{} ", text::one_line(name, 100));
    let block = Block::new().borders(Borders::TOP).title(name).title(url);
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

fn draw_review(frame: &mut Frame, review: &Review, area: Rect) {
    let shown = review
        .lines
        .iter()
        .skip(review.scroll)
        .take(area.height.into())
        .map(|line| match line.chars().next() {
            Some('+') => Line::from(line.as_str()).green(),
            Some('-') => Line::from(line.as_str()).red(),
            _ => Line::from(line.as_str()),
        });
    frame.render_widget(
        Paragraph::new(shown.collect::<Vec<_>>()).wrap(Wrap { trim: false }),
        area,
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_converged_task_counts_in_one_group() {
        let mut sheet = Sheet::default();
        for group in [Group::NeedsYou, Group::Ready, Group::Waiting] {
            let row = sheet.rows.entry(format!("{group:?}")).or_default();
            let progress = row.progress.get_or_insert_default();
            progress.rest = Some(TaskState::Converged);
            progress.meaning = Some(crate::report::Standing {
                group,
                label: "",
                reason: String::new(),
                rank: (group, 0),
            });
        }
        let new = sheet.rows.entry("new".to_owned()).or_default();
        new.activity = Activity::Running;
        new.progress = Some(Box::default());
        assert_eq!(
            counts(&sheet),
            "  4 tasks: 1 for you, 1 running, 1 ready, 1 waiting"
        );
    }
}
