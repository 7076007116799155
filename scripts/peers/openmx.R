# Twin models in OpenMx, for the reference numbers and the benchmark. Twin k's column of a trait is <trait>_T<k>.
suppressMessages(library(OpenMx))

free <- function(name, type, rows, cols, values, ...) {
  matrix <- mxMatrix(type, rows, cols, free = TRUE, values = values, name = name, ...)
  cells <- which(matrix$free & (type != "Symm" | lower.tri(matrix$free, diag = TRUE)))
  matrix$labels[cells] <- paste0(name, "_", cells)
  if (type == "Symm") matrix$labels[upper.tri(matrix$labels)] <- t(matrix$labels)[upper.tri(matrix$labels)]
  matrix
}
algebra <- function(name, ...) mxAlgebraFromString(paste0(...), name = name)
datum <- function(name, columns) mxMatrix("Full", 1, length(columns), labels = paste0("data.", columns), name = name)
both <- function(traits, members = 1:2) paste0(traits, "_T", rep(members, each = length(traits)))
spreads <- function(data, traits) sapply(traits, function(trait) sd(unlist(data[both(trait)]), na.rm = TRUE))
centres <- function(data, traits) sapply(traits, function(trait) mean(unlist(data[both(trait)]), na.rm = TRUE))

# The matrices and algebras that define the covariance matrices A, C, D and E of one person.
sources <- function(family, sd, letters = "ACE") {
  k <- length(sd)
  parts <- list()
  for (S in c("A", "C", "D", "E")) {
    s <- tolower(S)
    specific <- free(paste0("s", s), "Diag", k, k, sd * 0.4)
    own <- sprintf(" + s%s %%*%% s%s", s, s)
    parts <- c(parts, if (!grepl(S, letters)) list(mxMatrix("Zero", k, k, name = S)) else switch(family,
      cholesky = list(free(paste0("p", s), "Lower", k, k, diag(sd * 0.55, k)), algebra(S, sprintf("p%s %%*%% t(p%s)", s, s))),
      direct = list(free(S, "Symm", k, k, diag(sd^2 / 3, k))),
      independent_pathway = list(free(paste0("p", s), "Full", k, 1, sd * 0.4), specific, algebra(S, sprintf("p%s %%*%% t(p%s)", s, s), own)),
      common_pathway = list(free(paste0("p", s), "Full", 1, 1, sd[1] * 0.4), specific, algebra(S, sprintf("L %%*%% p%s^2 %%*%% t(L)", s), own)),
      simplex = list(
        free(paste0("t", s), "Full", k - 1, 1, 0.5), free(paste0("i", s), "Diag", k, k, sd^2 / 4, lbound = 0),
        algebra(paste0("G", s), sprintf("solve(I - down %%*%% vec2diag(t%s) %%*%% t(up))", s)),
        algebra(S, sprintf("G%s %%&%% i%s", s, s), if (S == "E") " + error %x% I")
      )
    ))
  }
  c(parts, switch(family,
    common_pathway = list(mxMatrix("Full", k, 1, 1:k > 1, sd / sd[1], c(NA, paste0("L", 2:k)), name = "L")),
    simplex = list(
      mxMatrix("Iden", k, name = "I"), free("error", "Full", 1, 1, min(sd)^2 / 10, lbound = 0),
      mxMatrix("Full", k, k - 1, values = diag(k)[, -1], name = "down"), mxMatrix("Full", k, k - 1, values = diag(k)[, -k], name = "up")
    )
  ))
}

KINS <- list(MZ = c(1, 1, 1), DZ = c(0.5, 0.25, 1))
family_covariance <- function(kin, members, top = "top.") {
  cell <- function(i, j) {
    r <- if (i == j) c(1, 1, 1) else if (max(i, j) > 2) KINS$DZ else kin
    sprintf("%2$g*%1$sA + %3$g*%1$sD + %4$g*%1$sC%5$s", top, r[1], r[2], r[3], if (i == j) paste0(" + ", top, "E") else "")
  }
  rows <- sapply(members, function(i) paste0("cbind(", paste(sapply(members, cell, i = i), collapse = ", "), ")"))
  paste0("rbind(", paste(rows, collapse = ", "), ")")
}

raw <- function(data) if ("weight" %in% names(data)) mxData(data, "raw", weight = "weight") else mxData(data, "raw")

group <- function(name, data, columns, covariance, mean, ..., thresholds = NA) {
  mxModel(name, ..., algebra("S", covariance), algebra("mu", mean), raw(data),
    mxExpectationNormal("S", "mu", columns, thresholds = thresholds), mxFitFunctionML())
}

join <- function(groups, ...) mxModel("top", ..., groups, mxFitFunctionMultigroup(sapply(groups, function(g) g$name)))

# `covariates` gives each covariate's column for twin 1 and twin 2.
twin_model <- function(data, traits, family = "cholesky", letters = "ACE", kins = KINS, members = 1:2, covariates = list()) {
  k <- length(traits)
  slopes <- if (length(covariates)) list(free("b", "Full", length(covariates), k, 0))
  mean <- paste0("top.m", if (length(covariates)) paste0(" + x", members, " %*% top.b"))
  groups <- lapply(names(kins), function(name) {
    x <- if (length(covariates)) lapply(members, function(i) datum(paste0("x", i), sapply(covariates, `[`, i)))
    columns <- intersect(names(data), c(both(traits, members), unlist(covariates), "weight"))
    group(name, data[data$zygosity == name, columns], both(traits, members), family_covariance(kins[[name]], members),
      paste0("cbind(", paste(rep_len(mean, length(members)), collapse = ", "), ")"), x)
  })
  join(groups, sources(family, spreads(data, traits), letters), free("m", "Full", 1, k, centres(data, traits)), slopes)
}

saturated_model <- function(data, traits) {
  n <- 2 * length(traits)
  join(lapply(names(KINS), function(name) group(name, data[data$zygosity == name, both(traits)], both(traits), paste0("V", name), paste0("M", name),
    free(paste0("V", name), "Symm", n, n, diag(rep(spreads(data, traits)^2, 2))), free(paste0("M", name), "Full", 1, n, centres(data, traits)))))
}

# Paths and means by sex, the same correlations in both, and a free genetic correlation of opposite-sex pairs.
sex_limitation_model <- function(data, traits) {
  k <- length(traits)
  parts <- list(mxMatrix("Full", 1, 1, TRUE, 0.9, "rg", 0, 1, name = "r"))
  for (s in c("a", "c", "e")) {
    correlations <- mxMatrix("Stand", k, k, TRUE, 0.3, lbound = -1, ubound = 1, name = paste0("R", s))
    parts <- c(parts, correlations, lapply(c("F", "M"), function(x) free(paste0(s, x), "Diag", k, k, spreads(data, traits) * 0.55, lbound = 0)))
  }
  part <- function(s, x, y) sprintf("top.%s%s %%*%% top.R%s %%*%% top.%s%s", s, x, s, s, y)
  groups <- lapply(c("MZFF", "MZMM", "DZFF", "DZMM", "DZFM"), function(name) {
    x <- substring(name, 3:4, 3:4)
    own <- sapply(x, function(one) paste(part(c("a", "c", "e"), one, one), collapse = " + "))
    share <- if (startsWith(name, "MZ")) "1" else if (x[1] == x[2]) "0.5" else "(0.5 * top.r)"
    cross <- sprintf("%s %%x%% (%s) + %s", share, part("a", x[1], x[2]), part("c", x[1], x[2]))
    group(name, data[data$group == name, both(traits)], both(traits), sprintf("rbind(cbind(%s, %s), cbind(t(%s), %s))", own[1], cross, cross, own[2]),
      sprintf("cbind(top.m%s, top.m%s)", x[1], x[2]))
  })
  join(groups, parts, lapply(c("mF", "mM"), free, "Full", 1, k, centres(data, traits)))
}

# Purcell's model in the standardised moderator, whose columns are `z`. Two different columns give the extended means.
parametric_model <- function(data, traits, degree = 1, z = c("z", "z"), exponential = FALSE, ordinal = FALSE) {
  k <- length(traits)
  sd <- if (ordinal) 1 else spreads(data, traits)
  extended <- z[1] != z[2]
  polynomial <- function(name, i, from = 0) paste(sprintf("z%d^%d %%x%% top.%s%d", i, from:degree, name, from:degree), collapse = " + ")
  coefficients <- function(name, type, rows, start) lapply(0:degree, function(d) free(paste0(name, d), type, rows, k, if (d) 0.02 * start else start))
  parts <- unlist(lapply(c("a", "c", "e"), coefficients, "Lower", k, diag(sd * 0.55, k)))
  if (ordinal) parts <- c(parts[seq_len(2 * degree + 2)], lapply(0:degree, function(d) mxMatrix("Full", 1, 1, values = 1 * !d, name = paste0("e", d))))
  centre <- if (ordinal) 0 else centres(data, traits)
  means <- lapply(0:degree, function(d) free(paste0("m", d), "Full", 1, k, if (d) 0 else centre))
  groups <- lapply(names(KINS), function(name) {
    paths <- unlist(lapply(1:2, function(i) lapply(c("a", "c", "e"), function(s) algebra(paste0(s, "T", i),
      if (exponential) sprintf("top.%s0 * exp((%s) / 2)", s, polynomial(s, i, 1)) else polynomial(s, i)))))
    own <- sprintf("aT%1$d %%*%% t(aT%1$d) + cT%1$d %%*%% t(cT%1$d) + eT%1$d %%*%% t(eT%1$d)", 1:2)
    cross <- sprintf("%g * aT1 %%*%% t(aT2) + cT1 %%*%% t(cT2)", KINS[[name]][1])
    mean <- if (extended) sprintf("x%1$s[1, 1] + x%1$s[1, 2] * z%2$d + x%1$s[1, 3] * z%3$d", name, 1:2, 2:1) else rep(polynomial("m", 1), 2)
    covariance <- sprintf("rbind(cbind(%s, %s), cbind(t(%s), %s))", own[1], cross, cross, own[2])
    group(name, data[data$zygosity == name, c(both(traits), unique(z))], both(traits), if (ordinal) sprintf("cov2cor(%s)", covariance) else covariance,
      sprintf("cbind(%s, %s)", mean[1], mean[2]), datum("z1", z[1]), datum("z2", z[2]), paths,
      if (extended) free(paste0("x", name), "Full", 1, 3, c(centre, 0, 0)),
      if (ordinal) mxMatrix("Zero", 1, 2, name = "cuts"), thresholds = if (ordinal) "cuts" else NA)
  })
  join(groups, parts, if (!extended) means)
}

# The probability that a pair is MZ is its column `p`.
mixture_model <- function(data, traits) {
  data <- data[rowSums(!is.na(data[both(traits)])) > 0, ]
  classes <- lapply(names(KINS), function(name) mxModel(name, algebra("S", family_covariance(KINS[[name]], 1:2)), algebra("mu", "cbind(top.m, top.m)"),
    mxData(data[both(traits)], "raw"), mxExpectationNormal("S", "mu", both(traits)), mxFitFunctionML(vector = TRUE)))
  column <- function(name, values) mxMatrix("Full", nrow(data), 1, values = values, name = name)
  mxModel("top", classes, sources("cholesky", spreads(data, traits)), free("m", "Full", 1, length(traits), centres(data, traits)),
    column("p", data$p), column("w", if (is.null(data$weight)) 1 else data$weight),
    algebra("deviance", "-2 * sum(w * log(p * MZ.fitfunction + (1 - p) * DZ.fitfunction))"), mxFitFunctionAlgebra("deviance"))
}

ordered_twins <- function(data, trait) {
  data[both(trait)] <- lapply(data[both(trait)], mxFactor, levels = sort(unique(na.omit(unlist(data[both(trait)])))))
  data
}

ordinal_model <- function(data, trait, covariate = NULL, letters = "ACE") {
  data <- ordered_twins(data, trait)
  below <- qnorm(head(cumsum(table(unlist(data[both(trait)]))) / sum(!is.na(data[both(trait)])), -1))
  n <- length(below)
  path <- function(S) mxMatrix("Full", 1, 1, grepl(S, letters), 0.5 * grepl(S, letters), paste0("p", S), name = tolower(S))
  groups <- lapply(names(KINS), function(name) {
    r <- sprintf("%g * top.A + top.C", KINS[[name]][1])
    group(name, data[data$zygosity == name, intersect(names(data), c(both(trait), covariate, "weight"))], both(trait), sprintf("rbind(cbind(1, %s), cbind(%s, 1))", r, r),
      if (is.null(covariate)) "cbind(0 * top.A, 0)" else "top.b %x% x", if (!is.null(covariate)) datum("x", rep(covariate, 2)), thresholds = "top.cuts")
  })
  join(groups, path("A"), path("C"), algebra("A", "a^2"), algebra("C", "c^2"), algebra("E", "1 - A - C"),
    free("steps", "Full", n, 1, c(below[1], diff(below)), lbound = c(NA, rep(0.001, n - 1))), mxMatrix("Lower", n, n, values = 1, name = "ones"),
    algebra("cuts", "cbind(ones %*% steps, ones %*% steps)"), if (!is.null(covariate)) free("b", "Full", 1, 1, 0))
}

lean <- function(model) mxOption(mxOption(model, "Calculate Hessian", "No"), "Standard Errors", "No")
quick <- function(model, ...) mxRun(lean(model), silent = TRUE, suppressWarnings = TRUE, ...)
hard <- function(model, tries = 10, ...) {
  capture.output(fit <- suppressWarnings(suppressMessages(mxTryHard(lean(model), extraTries = tries, checkHess = FALSE, silent = TRUE, ...))))
  fit
}
deviance_of <- function(fit) fit$output$Minus2LogLikelihood
variances <- function(fit) sapply(c("A", "C", "E"), function(S) I(diag(mxEvalByName(S, fit))), simplify = FALSE)

# Paths that are linear in `terms`, each of which is a column for each twin. The mean is too, unless the moderator is the
# first of two traits: its own paths and both means are then constant.
linear_model <- function(data, traits, terms, letters = "ACE") {
  k <- length(traits)
  sd <- spreads(data, traits)
  own <- tolower(strsplit(letters, "")[[1]])
  changing <- matrix(k == 1 | row(diag(k)) > 1, k, k) & lower.tri(diag(k), diag = TRUE)
  parts <- unlist(lapply(own, function(s) c(free(paste0(s, 0), "Lower", k, k, diag(sd * 0.5, k) + 0.1 * sd * lower.tri(diag(k))),
    lapply(seq_along(terms), function(j) mxMatrix("Full", k, k, changing, 0.02 * sd * changing, name = paste0(s, j))))))
  means <- c(free("m0", "Full", 1, k, centres(data, traits)), lapply(seq_along(terms), function(j) mxMatrix("Full", 1, k, k == 1, 0, name = paste0("m", j))))
  line <- function(s, i) paste0("top.", s, "0 + ", paste(sprintf("z%1$d[1, %2$d] %%x%% top.%3$s%2$d", i, seq_along(terms), s), collapse = " + "))
  groups <- lapply(names(KINS), function(name) {
    block <- function(i, j, r) paste(sprintf("%1$g * %2$sT%3$d %%*%% t(%2$sT%4$d)", r[own], own, i, j), collapse = " + ")
    all <- c(a = 1, d = 1, c = 1, e = 1)
    cross <- block(1, 2, setNames(c(KINS[[name]], 0), names(all)))
    group(name, data[data$zygosity == name, unique(c(both(traits), unlist(terms)))], both(traits),
      sprintf("rbind(cbind(%1$s, %2$s), cbind(t(%2$s), %3$s))", block(1, 1, all), cross, block(2, 2, all)), sprintf("cbind(%s, %s)", line("m", 1), line("m", 2)),
      lapply(1:2, function(i) datum(paste0("z", i), sapply(terms, `[`, i))), unlist(lapply(1:2, function(i) lapply(own, function(s) algebra(paste0(s, "T", i), line(s, i))))))
  })
  join(groups, parts, means)
}
# The standardised values of a moderating trait, as the columns z_T1 and z_T2, in the pairs that have both.
with_moderating <- function(data, trait) {
  data <- data[complete.cases(data[both(trait)]), ]
  data[both("z")] <- (data[both(trait)] - centres(data, trait)) / spreads(data, trait)
  data
}

# A Cholesky model of any mix of traits. Those in `ordinal` have the categories 0, 1, ..., and a variance of 1. A trait
# with a `floor` is binary, with its threshold there, for the people at it; so each pattern of those is a group.
mixed_model <- function(data, traits, ordinal = character(), floor = c(), members = 1:2, letters = "ACE") {
  k <- length(traits)
  is <- traits %in% ordinal
  columns <- both(traits, members)
  data <- data[rowSums(!is.na(data[columns])) > 0, ]
  parts <- sources("cholesky", ifelse(is, 1.8, spreads(data, traits)), letters)
  own <- which(sapply(parts, function(part) part$name) == "pe")
  diag(parts[[own]]$free)[is] <- FALSE
  cuts <- lapply(traits, function(trait) if (trait %in% ordinal) qnorm(head(cumsum(prop.table(table(unlist(data[both(trait, members)])))), -1)) else c(floor[trait], 0)[1])
  n <- max(lengths(cuts))
  pad <- function(values, with) c(values, rep(with, n - length(values)))
  steps <- mxMatrix("Full", n, k, name = "steps", free = sapply(1:k, function(i) pad(rep(is[i], length(cuts[[i]])), FALSE)),
    values = sapply(cuts, function(own) pad(replace(c(own[1], diff(own)), is.na(own), 0), 1)), lbound = c(NA, rep(0.001, n - 1)))
  at_floor <- sapply(columns, function(column) (data[[column]] <= c(floor[sub("_T.$", "", column)], NA)[1]) %in% TRUE)
  everyone <- function(name) paste0("cbind(", paste(rep(name, length(members)), collapse = ", "), ")")
  groups <- lapply(split(seq_len(nrow(data)), list(data$zygosity, at_floor %*% 2^seq_along(columns)), drop = TRUE), function(rows) {
    own <- data[rows, columns]
    for (i in seq_along(columns)) {
      trait <- (i - 1) %% k + 1
      if (is[trait]) own[[i]] <- mxFactor(own[[i]], levels = 0:length(cuts[[trait]]))
      if (at_floor[rows[1], i]) own[[i]] <- mxFactor(rep(0, length(rows)), levels = 0:1)
    }
    cut <- which(sapply(own, is.factor))
    own$weight <- data$weight[rows]
    mxModel(paste0("g", rows[1]), algebra("S", sprintf("vec2diag(%s) %%&%% (%s)", everyone("top.unit"), family_covariance(KINS[[data$zygosity[rows[1]]]], members))),
      # Left to itself OpenMx may condition on the categories, which it can only do approximately.
      algebra("mu", everyone("top.m")), raw(own), mxFitFunctionML(jointConditionOn = "continuous"),
      if (length(cut)) algebra("cuts", "cbind(", paste0("top.all[, ", (cut - 1) %% k + 1, "]", collapse = ", "), ")"),
      if (length(cut)) mxExpectationNormal("S", "mu", columns, thresholds = "cuts", threshnames = columns[cut]) else mxExpectationNormal("S", "mu", columns))
  })
  join(unname(groups), parts, steps, mxMatrix("Lower", n, n, values = 1, name = "ones"), algebra("all", "ones %*% steps"), mxMatrix("Full", 1, k, values = -is / 2, name = "power"),
    algebra("unit", "exp(power * log(t(diag2vec(A + C + D + E))))"), mxMatrix("Full", 1, k, !is, ifelse(is, 0, centres(data, traits)), name = "m"))
}
