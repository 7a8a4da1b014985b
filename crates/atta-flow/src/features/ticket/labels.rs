//! The labels with which a ticket chooses its flow.

/// If a ticket has both labels, the flow with more review counts.
const FLOWS: [&str; 2] = ["quick", "solo"];

/// Returns the flow that a label such as `atta:quick` names. GitLab's scoped labels have two colons.
pub fn flow_of(labels: &[String]) -> Option<&'static str> {
    let names = |label: &String, flow: &str| {
        label.split_once(':').is_some_and(|(scope, name)| {
            scope.trim().eq_ignore_ascii_case("atta") && name.trim_start_matches(':').trim().eq_ignore_ascii_case(flow)
        })
    };
    FLOWS.into_iter().find(|flow| labels.iter().any(|label| names(label, flow)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_label_of_attas_own_chooses_a_flow() {
        for (labels, flow) in [
            ("bug,atta:solo", Some("solo")),
            ("Atta: Quick", Some("quick")),
            ("atta::solo", Some("solo")),
            ("atta:solo,atta:quick", Some("quick")),
            ("atta,solo,quick,size:quick,atta:in-review", None),
        ] {
            assert_eq!(flow_of(&Vec::from_iter(labels.split(',').map(str::to_owned))), flow, "{labels}");
        }
    }
}
