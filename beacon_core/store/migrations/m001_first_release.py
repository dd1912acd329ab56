"""Format 1: the message table as SQL columns. Released, so never edit this."""

import sqlite3

_STATEMENTS = (
    """CREATE TABLE messages (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE,
    event_id TEXT, time_to_tca REAL, risk REAL, mission_id TEXT, message_id TEXT, created INTEGER, tca INTEGER,
    provider TEXT, series TEXT, summary_only REAL, faults TEXT, stated_pc REAL, computed_pc REAL, radius REAL,
    max_risk_estimate REAL, max_risk_scaling REAL, miss_distance REAL, relative_speed REAL,
    mahalanobis_distance REAL, relative_position_r REAL, relative_position_t REAL, relative_position_n REAL,
    relative_velocity_r REAL, relative_velocity_t REAL, relative_velocity_n REAL, geocentric_latitude REAL,
    azimuth REAL, elevation REAL, plane_miss_x REAL, plane_miss_y REAL, plane_sigma_major REAL,
    plane_sigma_minor REAL, plane_angle REAL, t_id TEXT, t_name TEXT, t_object_type TEXT, t_time_lastob_start REAL,
    t_time_lastob_end REAL, t_recommended_od_span REAL, t_actual_od_span REAL, t_obs_available REAL,
    t_obs_used REAL, t_residuals_accepted REAL, t_weighted_rms REAL, t_rcs_estimate REAL, t_cd_area_over_mass REAL,
    t_cr_area_over_mass REAL, t_sedr REAL, t_j2k_sma REAL, t_j2k_ecc REAL, t_j2k_inc REAL, t_h_apo REAL,
    t_h_per REAL, t_span REAL, t_position_covariance_det REAL, t_sigma_r REAL, t_sigma_t REAL, t_ct_r REAL,
    t_sigma_n REAL, t_cn_r REAL, t_cn_t REAL, t_sigma_rdot REAL, t_crdot_r REAL, t_crdot_t REAL, t_crdot_n REAL,
    t_sigma_tdot REAL, t_ctdot_r REAL, t_ctdot_t REAL, t_ctdot_n REAL, t_ctdot_rdot REAL, t_sigma_ndot REAL,
    t_cndot_r REAL, t_cndot_t REAL, t_cndot_n REAL, t_cndot_rdot REAL, t_cndot_tdot REAL, c_id TEXT, c_name TEXT,
    c_object_type TEXT, c_time_lastob_start REAL, c_time_lastob_end REAL, c_recommended_od_span REAL,
    c_actual_od_span REAL, c_obs_available REAL, c_obs_used REAL, c_residuals_accepted REAL, c_weighted_rms REAL,
    c_rcs_estimate REAL, c_cd_area_over_mass REAL, c_cr_area_over_mass REAL, c_sedr REAL, c_j2k_sma REAL,
    c_j2k_ecc REAL, c_j2k_inc REAL, c_h_apo REAL, c_h_per REAL, c_span REAL, c_position_covariance_det REAL,
    c_sigma_r REAL, c_sigma_t REAL, c_ct_r REAL, c_sigma_n REAL, c_cn_r REAL, c_cn_t REAL, c_sigma_rdot REAL,
    c_crdot_r REAL, c_crdot_t REAL, c_crdot_n REAL, c_sigma_tdot REAL, c_ctdot_r REAL, c_ctdot_t REAL,
    c_ctdot_n REAL, c_ctdot_rdot REAL, c_sigma_ndot REAL, c_cndot_r REAL, c_cndot_t REAL, c_cndot_n REAL,
    c_cndot_rdot REAL, c_cndot_tdot REAL, F10 REAL, F3M REAL, SSN REAL, AP REAL)""",
    "CREATE INDEX messages_by_event ON messages (event_id)",
    "CREATE INDEX messages_by_creation ON messages (created)",
    "CREATE TABLE events (event_id TEXT PRIMARY KEY, t_id TEXT, c_id TEXT, tca INTEGER, last_tca INTEGER)",
    "CREATE INDEX events_by_tca ON events (last_tca)",
    """CREATE TABLE outcomes (event_id TEXT PRIMARY KEY, final_risk REAL, high_risk REAL, threshold REAL,
        time_to_tca REAL)""",
    """CREATE TABLE decisions (id INTEGER PRIMARY KEY, scope TEXT NOT NULL, event_id TEXT NOT NULL,
        status TEXT NOT NULL, name TEXT NOT NULL, note TEXT NOT NULL, decided_at INTEGER NOT NULL,
        recorded_at INTEGER NOT NULL, message_id TEXT, created INTEGER, time_to_tca REAL, series TEXT, band TEXT,
        pc REAL, probability REAL, base_rate REAL, model TEXT)""",
    "CREATE INDEX decisions_by_event ON decisions (scope, event_id)",
    "CREATE INDEX decisions_by_time ON decisions (scope, decided_at)",
    "CREATE TRIGGER no_update BEFORE update ON decisions BEGIN SELECT RAISE(ABORT, 'decisions are only appended'); END",
    "CREATE TRIGGER no_delete BEFORE delete ON decisions BEGIN SELECT RAISE(ABORT, 'decisions are only appended'); END",
    "CREATE TABLE handovers (scope TEXT NOT NULL, at INTEGER NOT NULL, last_message INTEGER NOT NULL)",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value)",
)


def apply(db: sqlite3.Connection) -> None:
    for statement in _STATEMENTS:
        db.execute(statement)
