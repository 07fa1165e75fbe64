//! Draws the dashboard. It is laid out for 80 columns by 24 rows, and uses more where there is more.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Cell, Paragraph, Row as TableRow, Table, TableState, Wrap};

use crate::reconcile::TaskState;
use crate::text;
use crate::watch::board::{Row, Sheet, Standing};

/// A diff that waits for a yes or a no.
pub struct Review {
    pub task: String,
    pub tree: String,
    pub lines: Vec<String>,
    pub scroll: usize,
}

/// By name, with those that are left alone last.
pub fn ordered(sheet: &Sheet) -> Vec<(&String, &Row)> {
    let mut rows: Vec<_> = sheet.rows.iter().collect();
    rows.sort_by_key(|(_, row)| row.state().is_none());
    rows
}

pub fn draw(frame: &mut Frame, sheet: &Sheet, selected: &str, review: Option<&Review>) {
    let [top, body, bottom] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(frame.area());
    if let Some(review) = review {
        frame.render_widget(
            Line::from(format!("Approve {}?", text::one_line(&review.task, 70))).bold(),
            top,
        );
        frame.render_widget(
            Line::from("y approve   j/k scroll   any other key goes back").dim(),
            bottom,
        );
        return draw_review(frame, review, body);
    }
    let rows = ordered(sheet);
    let index = rows
        .iter()
        .position(|(name, _)| *name == selected)
        .unwrap_or(0);
    let count = |states: &[TaskState]| {
        rows.iter()
            .filter(|(_, row)| row.state().is_some_and(|state| states.contains(&state)))
            .count()
    };
    let running = count(&[TaskState::Reconciling]);
    let converged = count(&[TaskState::Converged]);
    let stuck = count(&[TaskState::Stalled, TaskState::Invalid, TaskState::Blocked]);
    let counts = format!(
        "  {}: {running} running, {converged} converged, {} waiting, {stuck} stuck",
        text::count(rows.len(), "task"),
        count(&[TaskState::Waiting])
    );
    frame.render_widget(Line::from(vec!["trellis watch".bold(), counts.into()]), top);
    frame.render_widget(
        Line::from("j/k select   a approve   r retry   s suspend   u resume   q quit").dim(),
        bottom,
    );

    let height = (rows.len() + 1).min(usize::from(body.height) * 3 / 5) as u16;
    let [list, output, notice] = Layout::vertical([
        Length(height),
        Fill(1),
        Length(u16::from(!sheet.notice.is_empty())),
    ])
    .areas(body);
    frame.render_widget(Line::from(sheet.notice.as_str()).yellow(), notice);
    // Only the rows in sight are built, however many tasks there are.
    let visible = usize::from(height.saturating_sub(1)).max(1);
    let first = (index + 1).saturating_sub(visible);
    let widths = [
        Fill(1),
        Length(11),
        Length(14),
        Length(5),
        Length(5),
        Length(6),
        Length(6),
    ];
    let header = TableRow::new(["TASK", "STATE", "PHASE", "ROUND", "GATES", "TIME", "COST"]).dim();
    let table = Table::new(
        rows.iter()
            .skip(first)
            .take(visible)
            .map(|(name, row)| cells(name, row)),
        widths,
    )
    .header(header);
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

fn cells(name: &str, row: &Row) -> TableRow<'static> {
    let title = if row.title.is_empty() {
        text::one_line(name, 100)
    } else {
        row.title.clone()
    };
    let (Some(state), Some(progress)) = (row.state(), &row.progress) else {
        let why = if let Standing::LeftAlone(why) = &row.standing {
            why.clone()
        } else {
            "queued".to_owned()
        };
        return TableRow::new([Cell::new(title), Cell::new(why).column_span(6)]).dim();
    };
    let colour = match state {
        TaskState::Converged => Color::Green,
        TaskState::Stalled | TaskState::Invalid | TaskState::Blocked => Color::Red,
        TaskState::Waiting => Color::Yellow,
        TaskState::Reconciling | TaskState::Pending => Color::Cyan,
    };
    let done = progress.phases.iter().filter(|(_, done)| *done).count();
    let passed = progress.gates.values().filter(|ok| **ok).count();
    let seconds = (progress.seconds
        + progress
            .busy_since
            .map_or(0.0, |since| since.elapsed().as_secs_f64())) as u64;
    TableRow::new([
        Cell::new(title),
        Cell::new(format!("{state:?}")).fg(colour),
        Cell::new(format!(
            "{done}/{} {}",
            progress.phases.len(),
            text::one_line(&progress.phase, 10)
        )),
        Cell::new(progress.round.clone()),
        Cell::new(if progress.gates.is_empty() {
            "-".to_owned()
        } else {
            format!("{passed}/{}", progress.gates.len())
        }),
        Cell::new(format!("{}:{:02}", seconds / 60, seconds % 60)),
        Cell::new(
            progress
                .usage
                .cost_usd
                .map_or("-".to_owned(), |cost| format!("${cost:.2}")),
        ),
    ])
}

fn draw_output(frame: &mut Frame, name: &str, row: &Row, area: Rect) {
    let block = Block::new()
        .borders(Borders::TOP)
        .title(format!("{} ", text::one_line(name, 100)));
    let lines = row.progress.iter().flat_map(|progress| {
        progress.lines.iter().skip(
            progress
                .lines
                .len()
                .saturating_sub(area.height.saturating_sub(1).into()),
        )
    });
    frame.render_widget(
        Paragraph::new(
            lines
                .map(|line| Line::from(line.as_str()))
                .collect::<Vec<_>>(),
        )
        .block(block),
        area,
    );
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
