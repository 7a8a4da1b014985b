//! Lays out rectangles so that each has its share of the area and is as square as possible.

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Area {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

/// Implements the squarified treemap of Bruls, Huizing and van Wijk. `weights` are above zero, the largest first.
pub(super) fn lay_out(weights: &[f64], mut free: Area) -> Vec<Area> {
    let scale = free.width * free.height / weights.iter().sum::<f64>();
    let (sizes, mut areas): (Vec<f64>, Vec<Area>) = (weights.iter().map(|weight| weight * scale).collect(), Vec::new());
    while areas.len() < sizes.len() {
        let (rest, side) = (&sizes[areas.len()..], free.width.min(free.height));
        let thickness = |count: usize| rest[..count].iter().sum::<f64>() / side;
        let worst = |count: usize| (rest[0] / thickness(count).powi(2)).max(thickness(count).powi(2) / rest[count - 1]);
        let count = (1..rest.len()).find(|count| worst(count + 1) > worst(*count)).unwrap_or(rest.len());
        let (thick, upright, mut along) = (thickness(count), free.width >= free.height, 0.0);
        for length in rest[..count].iter().map(|size| size / thick) {
            areas.push(match upright {
                true => Area { y: free.y + along, width: thick, height: length, ..free },
                false => Area { x: free.x + along, width: length, height: thick, ..free },
            });
            along += length;
        }
        free = match upright {
            true => Area { x: free.x + thick, width: free.width - thick, ..free },
            false => Area { y: free.y + thick, height: free.height - thick, ..free },
        };
    }
    areas
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_has_its_share_and_none_overlaps() {
        let weights = [6.0, 6.0, 4.0, 3.0, 2.0, 2.0, 1.0];
        let areas = lay_out(&weights, Area { x: 0.0, y: 0.0, width: 6.0, height: 4.0 });
        for (index, one) in areas.iter().enumerate() {
            assert!(
                (one.width * one.height - weights[index]).abs() < 1e-9
                    && one.x + one.width < 6.001
                    && one.y + one.height < 4.001
            );
            let apart = |other: &Area| other.x + other.width < one.x + 1e-9 || other.y + other.height < one.y + 1e-9;
            assert!(areas[..index].iter().all(apart), "{areas:?}");
        }
    }
}
