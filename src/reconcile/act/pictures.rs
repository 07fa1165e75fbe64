//! Puts the criteria's pictures where the readers of a pull request can see them.

use std::collections::BTreeMap;

use super::context::Context;
use crate::error::Result;
use crate::forge::{Forge, Upload};
use crate::lab::attachments;

/// For one pull request.
const MOST_UPLOADS: usize = 24;

/// The address of each file that the forge has, by its path here.
pub type Addresses = BTreeMap<String, String>;

/// The files of the images, in the order of their criteria.
pub fn images(cx: &Context) -> Result<Vec<String>> {
    let rows = &cx.found()?.verdict.evidence.criteria;
    let pictures = rows.iter().flat_map(|row| &row.pictures);
    let files = pictures.flat_map(|picture| picture.before.iter().chain([&picture.after]));
    Ok(files
        .filter(|file| !file.ends_with(".txt"))
        .take(MOST_UPLOADS)
        .cloned()
        .collect())
}

/// Uploads those of the images that the pull request's `description` does not show yet. A failure costs only the picture.
pub fn upload(
    cx: &Context,
    forge: &dyn Forge,
    number: u64,
    description: &str,
) -> Result<Addresses> {
    let mut addresses = Addresses::new();
    for file in images(cx)? {
        let name = &crate::files::name(file.as_ref());
        let shown = description
            .split_once(&format!("![{name}]("))
            .and_then(|(_, rest)| rest.split_once(')'));
        let address = match (shown, attachments::read(cx.project, &file)) {
            _ if addresses.contains_key(&file) => continue,
            (Some((address, _)), _) => Ok(Some(address.to_owned())),
            (None, Some((media_type, bytes))) => forge.upload(
                number,
                &Upload {
                    name,
                    media_type,
                    bytes: &bytes,
                },
            ),
            (None, None) => continue,
        };
        match address {
            Ok(Some(address)) => drop(addresses.insert(file, address)),
            Ok(None) => break,
            Err(error) => cx.control.warn(format!(
                "a picture could not be uploaded: {}",
                error.message
            )),
        }
    }
    Ok(addresses)
}
