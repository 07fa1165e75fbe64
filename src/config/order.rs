//! Puts things that need each other in order, or shows the cycle.

use petgraph::algo::{astar, tarjan_scc};
use petgraph::graph::{DiGraph, NodeIndex};

use super::yaml::Text;
use crate::error::Result;

/// `items`, each after those that it needs. `links` gives the name and the needs of one.
pub fn ordered<'a, T>(
    kind: &str,
    items: &'a [T],
    links: fn(&T) -> (&str, &[Text]),
) -> Result<Vec<&'a T>> {
    let indexes = order(kind, &Vec::from_iter(items.iter().map(links)))?;
    Ok(indexes.into_iter().map(|index| &items[index]).collect())
}

/// The indexes of `items` (a name and its needs), each after those that it needs and otherwise as given.
pub fn order(kind: &str, items: &[(&str, &[Text])]) -> Result<Vec<usize>> {
    let mut graph = DiGraph::<&str, &Text>::new();
    let nodes: Vec<NodeIndex> = items.iter().map(|(name, _)| graph.add_node(name)).collect();
    for (&node, (_, needs)) in nodes.iter().zip(items) {
        for need in *needs {
            let needed = items
                .iter()
                .position(|(name, _)| *name == need.value)
                .ok_or_else(|| {
                    let error = need.error(format!("there is no {kind} `{}`", need.value));
                    error.suggest(&need.value, items.iter().map(|(name, _)| *name))
                })?;
            graph.add_edge(node, nodes[needed], need);
        }
    }
    refuse_cycles(kind, &graph)?;
    let mut order = Vec::new();
    let is_ready = |node: &&NodeIndex, order: &[usize]| {
        !order.contains(&node.index())
            && graph
                .neighbors(**node)
                .all(|need| order.contains(&need.index()))
    };
    while let Some(next) = nodes.iter().find(|node| is_ready(node, &order)) {
        order.push(next.index());
    }
    Ok(order)
}

/// Fails with the path of a cycle, at a line of the user's that is part of it.
pub fn refuse_cycles(kind: &str, graph: &DiGraph<&str, &Text>) -> Result<()> {
    let mut component = vec![0; graph.node_count()];
    for (index, members) in tarjan_scc(graph).iter().enumerate() {
        for member in members {
            component[member.index()] = index;
        }
    }
    let cyclic = graph
        .raw_edges()
        .iter()
        .filter(|e| component[e.source().index()] == component[e.target().index()]);
    let Some(edge) = cyclic.min_by_key(|edge| edge.weight.place.file.starts_with("built-in"))
    else {
        return Ok(());
    };
    let (from, to) = (edge.source(), edge.target());
    let (_, back) = astar(graph, to, |node| node == from, |_| 1, |_| 0).unwrap_or_default();
    let path = Vec::from_iter([from].into_iter().chain(back).map(|node| graph[node]));
    let problem = format!("{kind}s form a cycle: {}", path.join(" -> "));
    Err(edge
        .weight
        .error(problem)
        .remedy("remove one of these links"))
}
