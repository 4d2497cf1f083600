"""The design matrix of `logistic` and `cox`, with conditional mean imputation of unknown terms."""

from dataclasses import dataclass, fields, replace

import numpy as np

from bedside.data import Arrays, Cohort, Flags, Floats, Ints, Schema
from bedside.methods.method import Coefficient, coefficient
from bedside.methods.prepare.repeats import design_effect
from bedside.methods.probability import INTERVAL_Z
from bedside.parallel import one_thread

# Of all the categories' levels together, only the commonest get a term.
MAX_LEVELS = 500
# In `levels`: the term is the number itself, or says that the variable is blank.
NUMBER = -1
BLANK = -2


@dataclass(frozen=True, eq=False)
class Design:
    """One entry for each term. Terms are centred, and numbers are scaled to unit variance."""

    columns: Ints
    levels: Ints
    blank_is_finding: Flags
    centres: Floats
    scales: Floats
    # The inverse of the terms' shrunk covariance.
    precision: Floats

    @classmethod
    def of(cls, cohort: Cohort, columns: Ints) -> "Design":
        terms = np.array(_terms(cohort, columns), np.int64).reshape(-1, 2)
        is_finding = np.array(
            [cohort.schema.variables[column].blank_is_finding for column in terms[:, 0]], bool
        )
        count = len(terms)
        plain = cls(terms[:, 0], terms[:, 1], is_finding, np.zeros(count), np.ones(count), np.eye(count))
        raw = plain._raw(cohort.values)
        scaled = replace(
            plain,
            centres=np.nanmean(raw, axis=0),
            scales=np.where(plain.levels == NUMBER, np.nanstd(raw, axis=0), 1.0),
        )
        cells = np.nan_to_num((raw - scaled.centres) / scaled.scales)
        covariance = cells.T @ cells / len(cells)
        # The covariance is shrunk toward its diagonal, and more so with more terms for each row.
        shrinkage = min(0.9, 0.01 + count / (count + len(cells) / design_effect(cohort)))
        covariance = (1 - shrinkage) * covariance + shrinkage * np.diag(covariance.diagonal() + 1e-9)
        return replace(scaled, precision=np.linalg.inv(covariance).astype(np.float64))

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def is_unknown(self, patients: Floats) -> Flags:
        unknown: Flags = np.isnan(patients[:, self.columns]) & ~self.blank_is_finding
        return unknown

    def at(self, patients: Floats, coefficients: Floats | None = None) -> tuple[Floats, Floats]:
        """The (patients, terms) design, and the variance that unknown terms leave in the linear predictors.

        An unknown term is at its mean given the known ones, under a multivariate Normal. The variance is
        summed over the classes of `coefficients`.
        """
        terms = np.nan_to_num((self._raw(patients) - self.centres) / self.scales)
        variances = np.zeros(len(patients))
        unknown = self.is_unknown(patients)
        rows_by_pattern = dict[bytes, list[int]]()
        for row in np.flatnonzero(unknown.any(axis=1)).tolist():
            rows_by_pattern.setdefault(unknown[row].tobytes(), []).append(row)
        for rows in rows_by_pattern.values():
            unknown_terms = np.flatnonzero(unknown[rows[0]])
            precision_rows = self.precision[unknown_terms]
            conditional_covariance = _inverse(precision_rows[:, unknown_terms])
            # Unlike BLAS, einsum rounds a patient the same way alone and in a batch.
            products = np.einsum("rt,gt->rg", terms[rows], precision_rows)
            terms[np.array(rows)[:, None], unknown_terms] = -np.einsum(
                "rg,hg->rh", products, conditional_covariance
            )
            if coefficients is not None:
                variances[rows] = (
                    np.einsum("gh,hk->gk", conditional_covariance, coefficients[unknown_terms])
                    * coefficients[unknown_terms]
                ).sum()
        return terms, variances

    def implied_coefficients(self, is_known: Flags, coefficients: Floats) -> Floats:
        """The known terms' coefficients once the unknown terms are marginalised: β_k − P_ku P_uu⁻¹ β_u."""
        if is_known.all():
            return coefficients
        precision_rows = self.precision[~is_known]
        solved = np.einsum("gh,hk->gk", _inverse(precision_rows[:, ~is_known]), coefficients[~is_known])
        implied_coefficients: Floats = coefficients[is_known] - np.einsum(
            "gt,gk->tk", precision_rows[:, is_known], solved
        )
        return implied_coefficients

    @property
    def variances(self) -> Floats:
        """Each term's variance in the cohort."""
        shares = self.centres.clip(0, 1)
        return np.where(self.levels == NUMBER, 1, shares * (1 - shares))

    def coefficients(self, schema: Schema, slopes: Floats, covariance: Floats) -> list[Coefficient]:
        """The terms' slopes for one of the user's units, or against a category's commonest level."""
        found = []
        for term, (column, level) in enumerate(zip(self.columns.tolist(), self.levels.tolist(), strict=True)):
            variable = schema.variables[column]
            terms = [term]
            signs = np.array([1 / self.scales[term]])
            if level >= 0:
                levels = np.flatnonzero((self.columns == column) & (self.levels >= 0))
                commonest = levels[self.centres[levels].argmax()]
                if term == commonest:
                    continue
                terms = [term, commonest]
                signs = np.array([1.0, -1.0])
            error = float(np.sqrt(signs @ covariance[np.ix_(terms, terms)] @ signs))
            found.append(coefficient(variable.name, float(signs @ slopes[terms]), error, INTERVAL_Z))
            if level == BLANK:
                found[-1]["missing"] = True
            elif level != NUMBER:
                found[-1]["level"] = variable.levels[level]
                found[-1]["reference"] = variable.levels[self.levels[commonest]]
        return found

    def _raw(self, values: Floats) -> Floats:
        """The terms before centring and scaling, with NaN for the unknown."""
        cells = np.ascontiguousarray(values[:, self.columns])
        blank = np.isnan(cells)
        flags = np.where(self.levels == BLANK, blank, cells == self.levels)
        return np.where((self.levels == NUMBER) | (blank & ~self.blank_is_finding), cells, flags)


@one_thread()
def _inverse(matrix: Floats) -> Floats:
    return np.linalg.inv(matrix).astype(np.float64)


def _terms(cohort: Cohort, columns: Ints) -> list[tuple[int, int]]:
    """Each term's column and level. What never varies gets none."""
    terms = []
    levels = []
    for column in columns.tolist():
        variable = cohort.schema.variables[column]
        cells = cohort.values[:, column]
        known = cells[~np.isnan(cells)]
        if variable.blank_is_finding and 0 < len(known) < len(cells):
            terms.append((column, BLANK))
        if not len(known) or not known.std() or known.min() == known.max():
            continue
        if variable.kind == "number":
            terms.append((column, NUMBER))
        else:
            counts = np.bincount(known.astype(np.int64)).tolist()
            levels += [(-count, column, level) for level, count in enumerate(counts) if count]
    return sorted(terms + [(column, level) for _, column, level in sorted(levels)[:MAX_LEVELS]])
