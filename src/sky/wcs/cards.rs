//! Which header cards say where pixels lie.

const BY_AXIS: [&str; 9] = ["CRPIX", "CRVAL", "CDELT", "CTYPE", "CUNIT", "CROTA", "CNAME", "PV", "PS"];
/// Prefixes of the WCS keywords that belong to no one axis. From `A_ORDER` on, they are for SIP and DSS plates.
const GENERAL: [&str; 23] = [
    "LONPOLE", "LATPOLE", "PROJP", "RADESYS", "RADECSYS", "EQUINOX", "EPOCH", "WCSNAME", "MJDREF", "MJD-OBS",
    "DATE-OBS", "TIMESYS", "A_ORDER", "B_ORDER", "AP_ORDER", "BP_ORDER", "PLT", "PPO", "AMDX", "AMDY",
    "CNPIX", "XPIXELSZ", "YPIXELSZ",
];

/// The highest axis that a WCS keyword refers to, or `None` if it is not a WCS keyword.
pub fn axis_of_card(keyword: &str) -> Option<usize> {
    // A trailing letter, as in `CRVAL1A`, marks an alternative WCS.
    let primary = keyword.strip_suffix(|last: char| last.is_ascii_uppercase()).unwrap_or(keyword);
    if keyword.starts_with("WCSAXES") {
        // WCSAXES may count the third axis, so it must be dropped with that axis when planes are summed.
        Some(3)
    } else if let Some(indices) = BY_AXIS.into_iter().find_map(|stem| indices(primary, stem)) {
        indices.first().copied()
    } else if let Some(indices) = ["CD", "PC"].into_iter().find_map(|stem| indices(primary, stem)) {
        indices.into_iter().max()
    } else {
        let distortion = ["A_", "B_", "AP_", "BP_"].into_iter().any(|stem| indices(primary, stem).is_some());
        (distortion || GENERAL.iter().any(|stem| keyword.starts_with(stem))).then_some(1)
    }
}

/// The numbers after `stem`: 1 and 2 for `PC1_2`, and for the older `PC01_02` and `PC001002`.
pub(super) fn indices(keyword: &str, stem: &str) -> Option<Vec<usize>> {
    let rest = keyword.strip_prefix(stem)?;
    let parts = if rest.len() == 6 && !rest.contains('_') {
        vec![&rest[..3], &rest[3..]]
    } else {
        rest.split('_').collect()
    };
    parts.into_iter().map(|index| index.parse().ok()).collect()
}
