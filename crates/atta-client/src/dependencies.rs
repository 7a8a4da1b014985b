//! The order and the circles of tickets that wait for each other. Everything here is pure.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use atta_wire::{Blocker, Unit};

/// What each ticket waits for, by id.
pub type Graph = BTreeMap<String, Vec<Blocker>>;

/// Returns the graph of the listed tickets. A descendant waits for all that its ticket waits for.
pub fn graph_of(units: &[Unit]) -> Graph {
    let mut graph = Graph::new();
    for unit in units.iter().filter(|unit| !unit.blockers.is_empty()) {
        let ids = unit.ticket.iter().map(|ticket| &ticket.id).chain(&unit.descendants);
        graph.extend(ids.map(|id| (id.clone(), unit.blockers.clone())));
    }
    graph
}

/// Returns the names along the shortest circle through the ticket, with that ticket at both ends.
pub fn circle_through(graph: &Graph, start: &str) -> Option<Vec<String>> {
    let (mut paths, mut seen) = (VecDeque::from([(start, Vec::new())]), BTreeSet::new());
    while let Some((id, names)) = paths.pop_front() {
        for blocker in graph.get(id).into_iter().flatten().filter(|blocker| seen.insert(&blocker.id)) {
            let name = std::slice::from_ref(&blocker.name);
            if blocker.id == start {
                return Some([name, &names, name].concat());
            }
            paths.push_back((&blocker.id, [&names, name].concat()));
        }
    }
    None
}

/// Puts each item after those that it waits for, and otherwise keeps the order.
pub fn in_order<T>(mut items: Vec<T>, id_of: impl Fn(&T) -> String, graph: &Graph) -> Vec<T> {
    let mut ordered = Vec::new();
    while !items.is_empty() {
        let left: Vec<String> = items.iter().map(&id_of).collect();
        let is_free = |id: &String| graph.get(id).into_iter().flatten().all(|blocker| !left.contains(&blocker.id));
        ordered.push(items.remove(left.iter().position(is_free).unwrap_or(0)));
    }
    ordered
}

#[cfg(test)]
mod tests {
    use atta_wire::Ticket;

    use super::*;

    /// Each ticket is written as its id, its descendants and its blockers, with one letter for an id.
    fn graph(tickets: &[(&str, &str, &str)]) -> Graph {
        let unit = |(id, descendants, blockers): &(&str, &str, &str)| Unit {
            ticket: Some(Ticket { id: id.to_string(), ..Ticket::default() }),
            descendants: descendants.chars().map(String::from).collect(),
            blockers: blockers.chars().map(|id| Blocker { name: format!("#{id}"), id: id.into() }).collect(),
            ..Unit::default()
        };
        graph_of(&tickets.iter().map(unit).collect::<Vec<_>>())
    }

    #[test]
    fn only_a_ticket_on_a_circle_is_in_one() {
        let graph =
            graph(&[("1", "", "92"), ("2", "", "3"), ("3", "", "1"), ("4", "", "1"), ("5", "6", "7"), ("7", "", "6")]);
        let circle = |id| circle_through(&graph, id).unwrap_or_default().join(" ");
        assert_eq!(["1", "2", "4", "9", "7"].map(circle), ["#1 #2 #3 #1", "#2 #3 #1 #2", "", "", "#7 #6 #7"]);
    }

    #[test]
    fn an_item_comes_after_those_that_it_waits_for() {
        let order = |graph: Graph| in_order(vec!["1", "2", "3", "4"], |id| id.to_string(), &graph).concat();
        assert_eq!(order(graph(&[("1", "", "3"), ("4", "", "9")])), "2314");
        assert_eq!(order(graph(&[("1", "", "2"), ("2", "", "1")])), "3412");
    }
}
