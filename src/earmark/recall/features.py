"""What the ranker knows of each turn in the pool."""

import numpy as np

from earmark.language.embedder import Vectors
from earmark.language.surface import Form
from earmark.mind.arrays import Floats
from earmark.mind.history import NOBODY
from earmark.mind.mind import Mind
from earmark.recall.expand import DATE_SLACK_DAYS, Pool
from earmark.recall.match import Hits

_VOICE_PRIOR = 20


def features(mind: Mind, hits: Hits, vector: Vectors, pool: Pool) -> dict[str, Floats]:
    history, query = mind.history, hits.query
    col = history.column
    rows = pool.rows
    before, after = col("before")[rows], col("after")[rows]
    window = np.stack([rows, before, col("before")[before], after, col("after")[after]])
    f = {}
    bm = hits.terms.scores[window]
    w = hits.terms.weights
    total = max(w.sum(), 1e-9)
    bmn = bm / max(bm[0].max(), 1e-9)
    uniq, inv = np.unique(window, return_inverse=True)
    raw = history.vectors.cosines(vector, uniq)
    means = history.voice_means(_VOICE_PRIOR) @ vector
    cen = (raw - means[col("voice")[uniq]]) * (uniq != NOBODY)
    cos = cen[inv].reshape(window.shape)
    cos = cos / max(cos[0].std(), 0.08)
    form = col("form")[window]
    asks = (form & Form.ASKS.value) > 0
    bits = (hits.terms.present[window][..., None] >> np.arange(len(w), dtype=np.uint32)) & 1
    bits = bits.astype(bool)
    wn = w / total
    f["terms"] = bmn[0]
    f["terms_abs"] = bm[0] / total
    f["coverage"] = bits[0] @ wn
    f["terms_before"], f["terms_before2"], f["terms_after"], f["terms_after2"] = bmn[1:]
    f["terms_asked"] = bmn[1] * asks[1]
    f["new_before"] = (bits[1] & ~bits[0]) @ wn
    f["new_asked"] = f["new_before"] * asks[1]
    f["new_before2"] = (bits[2] & ~bits[0] & ~bits[1]) @ wn
    f["window_coverage"] = bits.any(0) @ wn
    f["introduces"] = (bits[0] & ~bits[1] & ~bits[2]) @ wn
    f["taken_up"] = (bits[0] & bits[3]) @ wn
    f["meaning"] = cos[0]
    f["meaning_before"], f["meaning_before2"], f["meaning_after"], f["meaning_after2"] = cos[1:]
    f["meaning_asked"] = cos[1] * asks[1]
    f["meaning_max"] = cos[:2].max(0)
    f["meaning_asks"] = cos[0] * asks[0]
    f["terms_asks"] = bmn[0] * asks[0]
    f["meaning_sq"] = np.maximum(cos[0], 0) ** 2
    f["terms_any"] = bm[0] > 0
    ses = col("session")
    sizes = history.session_sizes()
    T = max(len(w), 1)
    tf = np.bincount(ses[hits.terms.rows] * T + hits.terms.terms, minlength=len(sizes) * T).reshape(
        -1, T
    )[:, : len(w)]
    sdf = (tf > 0).sum(0)
    sidf = np.log(1 + (len(sizes) - sdf + 0.5) / (sdf + 0.5)) * np.array(list(query.terms.values()))
    sb = (tf / (tf + 1.2 * (0.4 + 0.6 * sizes[:, None] / max(sizes.mean(), 1)))) @ sidf
    f["session_terms"] = sb[ses[rows]] / max(sb.max(), 1e-9)
    smax = np.zeros(len(sizes))
    np.maximum.at(smax, ses[rows], cos[0])
    f["session_meaning"] = smax[ses[rows]]
    first = np.full((len(sizes), T), 1 << 30)
    np.minimum.at(first, (ses[hits.terms.rows], hits.terms.terms), hits.terms.rows)
    f["first_in_session"] = (first[ses[rows]][:, : len(w)] == rows[:, None]) @ wn
    f["first_ever"] = (first.min(0)[: len(w)] == rows[:, None]) @ wn
    voices = history.voices
    nv = len(means)
    subj, main, assistant = np.zeros(nv), np.zeros(nv), np.zeros(nv)
    for (role, speaker), n in voices.items():
        subj[n] = speaker in query.subjects
        main[n] = speaker in query.subjects[:1]
        assistant[n] = role == "assistant"
    voice = col("voice")[rows]
    f["by_subject"] = subj[voice]
    f["by_main_subject"] = main[voice]
    f["assistant"] = assistant[voice] * (not query.cues.assistant)
    f["assistant_asked"] = assistant[voice] * query.cues.assistant
    human = 1 - assistant[voice]
    length = history.terms.lengths.values[rows]
    f["length"] = np.log1p(np.minimum(length, 40)) * human
    f["length_all"] = np.log1p(np.minimum(length, 40))
    f["first_person"] = (form[0] & Form.FIRST_PERSON.value) > 0
    f["second_person"] = (form[0] & Form.SECOND_PERSON.value) > 0
    f["asks"] = asks[0]
    f["only_asks"] = (form[0] & Form.ONLY_ASKS.value) > 0
    f["answers"] = asks[1]
    f["is_asked_about"] = asks[3]
    f["number"] = (form[0] & Form.NUMBER.value) > 0
    f["number_asked"] = f["number"] * query.cues.amount
    f["timed"] = col("timed")[rows]
    f["timed_asked"] = f["timed"] * query.cues.when
    f["dated"] = col("about_from")[rows] > 0
    f["dated_asked"] = f["dated"] * query.cues.when
    f["position"] = np.log1p(col("position")[rows])
    f["opens"] = col("position")[rows] < 2
    f["closes"] = window[4] == NOBODY
    f["same_voice_before"] = (col("voice")[before] == voice) * bmn[1]
    day = col("day")[rows]
    said, near, about = np.zeros((3, len(rows)))
    for p in query.periods:
        s, e = p.start.toordinal(), p.end.toordinal()
        said = np.maximum(said, (day >= s) & (day <= e))
        gap = np.maximum(np.maximum((s - day) * 3, day - e), 0)
        near = np.maximum(near, np.exp(-gap / DATE_SLACK_DAYS))
        af, au = col("about_from")[rows], col("about_until")[rows]
        about = np.maximum(about, (af <= e) & (au >= s) & (au - af <= 2 * (e - s) + 31))
    f["said_then"], f["said_near"], f["about_then"] = said, near, about
    f["timed_near"] = near * f["timed"]
    f["entity"] = pool.by_entity
    f["entity_cap"] = np.minimum(pool.by_entity, 1)
    f["schema"] = pool.by_schema
    f["schema_several"] = pool.by_schema * query.cues.several
    f["hop"] = np.sqrt(pool.by_hop)
    f["claim"] = pool.by_claim
    f["claim_any"] = pool.by_claim > 0
    left = mind.left
    ents = [left.of_turn(r) for r in rows.tolist()]
    f["entities"] = np.log1p([min(len(e), 8) for e in ents]) * human
    f["novel"] = (
        np.log1p([sum(x.turns[0] == r for x in e[:8]) for e, r in zip(ents, rows.tolist())]) * human
    )
    f["names"] = np.array([any(x.namings[0].proper for x in e) for e in ents]) * human
    f["names_asked"] = f["names"] * query.cues.name
    f["claims"] = np.log1p([len(mind.ledger.of_turn(history[r].pk)) for r in rows.tolist()])
    f["meaning_several"] = cos[0] * query.cues.several
    f["session_several"] = f["session_terms"] * query.cues.several
    f["terms_several"] = bmn[0] * query.cues.several
    return f
