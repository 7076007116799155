# Makes tests/reference/papers.json, waves.csv and imputed.csv: constraints, the standardised solution, published
# moments, imputations and the larger library models. From the top folder: Rscript scripts/peers/papers.R
source("scripts/peers/openmx.R")
suppressMessages({library(lavaan); library(jsonlite); library(mice); library(mitml)})
set.seed(17)
out <- list(about = sprintf("OpenMx %s, lavaan %s, mice %s and mitml %s, by scripts/peers/papers.R.",
  packageVersion("OpenMx"), packageVersion("lavaan"), packageVersion("mice"), packageVersion("mitml")))

# Four waves with a level and a slope; and a trait p, in which children take after parents who chose each other.
n <- 500
mz <- seq_len(n) <= 220
family <- function(r) { common <- rnorm(n); sapply(1:2, function(i) sqrt(r) * common + sqrt(1 - r) * rnorm(n)) }
ace <- function(a, c, e) a * family(ifelse(mz, 1, 0.5)) + c * family(1) + e * family(0)
level <- 5 + ace(0.8, 0.6, 0.5)
slope <- 0.3 + 0.1 * (level - 5) + ace(0.3, 0.25, 0.2)
waves <- data.frame(zygosity = ifelse(mz, "MZ", "DZ"), age = runif(n, 20, 60))
for (k in 1:4) waves[both(paste0("y", k))] <- level + (k - 1) * slope + ace(0.3, 0.2, 0.6) + 0.01 * waves$age
genes <- matrix(rnorm(2 * n), n) * 0.7
parents <- genes + matrix(rnorm(2 * n), n) * 0.7
match <- order(parents[, 2] + rnorm(n, sd = 1.5))[rank(parents[, 1] + rnorm(n, sd = 1.5))]
genes[, 2] <- genes[match, 2]; parents[, 2] <- parents[match, 2]
waves[c("p_father", "p_mother")] <- parents
waves[both("p")] <- rowMeans(genes) + 0.1 * rowSums(parents) + 0.5 * family(1 * mz) + 0.3 * family(1) + 0.5 * family(0)
waves[-1] <- round(waves[-1], 3)
waves$y4_T2[seq(5, n, 9)] <- NA
write.csv(waves, "tests/reference/waves.csv", row.names = FALSE, na = "")

# lavaan, from one twin's lines, in which @ stands for the twin. Labels are equal in both twins and groups.
doubled <- function(lines, sources) {
  one <- gsub("([a-z][a-z0-9_]*)\\*", "c(\\1, \\1)*", lines)
  share <- c(A = "c(1, 0.5)", C = "c(1, 1)", E = "c(0, 0)")[substr(sources, 1, 1)]
  c(gsub("@", "_T1", one), gsub("@", "_T2", one), sprintf("%1$s_T1 ~~ 1*%1$s_T1 + %2$s*%1$s_T2; %1$s_T2 ~~ 1*%1$s_T2", sources, share))
}
twins <- function(lines, sources, rules = NULL, data = waves, ...) {
  suppressWarnings(lavaan(c(doubled(lines, sources), rules), data, group = "zygosity", group.label = c("MZ", "DZ"), missing = "ml", ...))
}
told <- function(fit, table = parameterEstimates(fit), column = "est") {
  rows <- table[table$label != "" & !duplicated(table$label), ]
  list(minus2ll = -2 * c(logLik(fit)), df = fitMeasures(fit, "df")[[1]],
    estimate = as.list(setNames(rows[[column]], rows$label)), se = as.list(setNames(rows$se, rows$label)))
}
start <- function(lines) gsub("([ace][a-z0-9_]*)\\*([A-Za-z0-9]+@)", "\\1*\\2 + 0.5?\\2", lines)
one <- start(c("A@ =~ a*y1@", "C@ =~ c*y1@", "E@ =~ e*y1@", "y1@ ~ m*1"))
rules <- c(sum = "a^2 + c^2 + e^2 == 1.5", share = "a^2 / (a^2 + c^2 + e^2) == 0.3", product = "a*e == 0.5",
  active = "c > a", inactive = "a > c/2", implicit = "exp(a) + a == log(e) + e + 2.5", two = "a^2 == 2*c*e; e^2 < 0.5*c")
out$constraints <- lapply(rules, function(rule) c(list(rule = rule), told(twins(one, c("A", "C", "E"), rule))))

# A common pathway whose factor has a variance of 1, and its standardised solution.
pathway <- start(c("F@ =~ l1*y1@ + l2*y2@ + l3*y3@", "A@ =~ a*F@", "C@ =~ c*F@", "E@ =~ e*F@",
  sprintf("y%1$d@ ~~ u%1$d*y%1$d@; y%1$d@ ~ m%1$d*1", 1:3), "As@ =~ as*y1@"))
fit <- twins(pathway, c("A", "C", "E", "As"), "a^2 + c^2 + e^2 == 1", estimator = "MLR")
out$pathway <- c(told(fit), list(standardized = told(fit, standardizedSolution(fit), "est.std")))

# The library, by lavaan.
paths <- function(template) unlist(lapply(c("A", "C", "E"), function(S) gsub("#", tolower(S), gsub("S", S, template))))
each <- function(numbers) c(outer(c("A", "C", "E"), numbers, paste0))
growth <- c("level@ =~ 1*y1@ + 1*y2@ + 1*y3@ + 1*y4@", "slope@ =~ 0*y1@ + 1*y2@ + 2*y3@ + 3*y4@", "level@ ~ mi*1; slope@ ~ ms*1",
  start(paths(c("S1@ =~ #i*level@ + #si*slope@", "S2@ =~ #s*slope@"))), sprintf("y%1$d@ ~~ u%1$d*y%1$d@", 1:4))
out$growth <- told(twins(growth, each(1:2), c("A_slope := asi^2 + as^2", "rA := asi / sqrt(asi^2 + as^2)",
  "share := ai^2 / (ai^2 + ci^2 + ei^2)")))
means <- sprintf("y%1$d@ ~ m%1$d*1", 1:4)
lagged <- c(start(paths(c("S1@ =~ #11*y1@ + #21*y2@", "S2@ =~ #22*y2@", "S3@ =~ #33*y3@ + #43*y4@", "S4@ =~ #44*y4@"))),
  "y3@ ~ b3_1*y1@ + b3_2*y2@", "y4@ ~ b4_2*y2@ + b4_1*y1@", means)
out$cross_lagged <- told(twins(lagged, each(1:4)))
out$direction_of_causation <- told(twins(c(start(paths(c("S1@ =~ #1*y1@", "S2@ =~ #2*y2@"))), "y2@ ~ b*y1@", means[1:2]), each(1:2)))

# Co-twin control: the slopes of the pairs' differences.
out$co_twin_control <- lapply(split(waves, waves$zygosity), function(own) coef(lm(I(y2_T1 - y2_T2) ~ 0 + I(y1_T1 - y1_T2), own))[[1]])

# The rest by OpenMx, from the textbooks' expected covariances.
scalar <- function(name, value, ...) mxMatrix("Full", 1, 1, TRUE, value, paste0(name, "_"), name = name, ...)
from_cells <- function(columns, cells, mean, ...) {
  hard(join(lapply(names(KINS), function(name) {
    text <- gsub("\\b([a-zA-Z]+[0-9]?)\\b", "top.\\1", gsub("KIN", KINS[[name]][1], cells))
    rows <- apply(matrix(text, length(columns)), 1, function(row) sprintf("cbind(%s)", paste(row, collapse = ", ")))
    group(name, waves[waves$zygosity == name, columns], columns, sprintf("rbind(%s)", paste(rows, collapse = ", ")), mean)
  }), ...))
}
value <- function(fit, ...) c(list(minus2ll = deviance_of(fit)), lapply(c(...), function(text) c(mxEvalByName(text, fit))))
own <- "((1 + s^2) * (a^2 + e^2) + 2 * s * KIN * a^2) / (1 - s^2)^2"
across <- "((1 + s^2) * KIN * a^2 + 2 * s * (a^2 + e^2)) / (1 - s^2)^2"
fit <- from_cells(both("y1"), c(own, across, across, own), "cbind(top.m, top.m)", scalar("a", 0.8), scalar("e", 0.7), scalar("s", 0.1), scalar("m", 5))
out$sibling_interaction <- value(fit, s = "s")

# The nuclear family model: q is the variance of A, x that of the transmitted environment, w their covariance, and mu the copath.
po <- "0.5 * a * delta * (1 + mu * V) + m * V * (1 + mu * V)"
twin <- "a^2 * (q - 1 + KIN) + x + 2 * a * w + S"
fit <- from_cells(c(both("p"), "p_father", "p_mother"), c("V", twin, po, po, twin, "V", po, po, po, po, "V", "mu * V^2", po, po, "mu * V^2", "V"),
  "cbind(top.mT, top.mT, top.mP)", scalar("a", 0.6), scalar("m", 0.1), scalar("S", 0.1, lbound = 0), scalar("e", 0.5), scalar("mu", 0.2),
  scalar("q", 1.1), scalar("x", 0.03), scalar("w", 0.1), scalar("mT", 0), free("mP", "Full", 1, 2, 0),
  algebra("delta", "q * a + w"), algebra("V", "a^2 * q + x + 2 * a * w + S + e^2"), mxConstraint(q == 1 + mu * delta^2),
  mxConstraint(x == 2 * m^2 * V * (1 + mu * V)), mxConstraint(w == m * delta * (1 + mu * V)),
  algebra("h2", "a^2 * q / V"), algebra("cultural", "x / V"), algebra("covariance", "2 * a * w / V"), algebra("spouses", "mu * V"))
out$twins_with_parents <- value(fit, h2 = "h2", cultural_part = "cultural", covariance_part = "covariance", transmission = "m", spouse_correlation = "spouses")

# Children of twins: the child's b is from the parent's genes, of which they have half, and k from others.
sibs <- "(KIN * a^2 + c^2)"
child <- "b^2 + k^2 + U + p^2 * V + p * a * b"
reared <- "0.5 * a * b + p * V"
aunt <- paste("0.5 * KIN * a * b + p *", sibs)
cousins <- paste("0.25 * KIN * (b^2 + k^2) + KIN * p * a * b + p^2 *", sibs)
fit <- from_cells(both(c("y1", "y4")), c("V", reared, sibs, aunt, reared, child, aunt, cousins, sibs, aunt, "V", reared, aunt, cousins, reared, child),
  "cbind(top.m, top.m)", lapply(c("a", "c", "e", "b", "k"), scalar, 0.5), scalar("p", 0.3), free("m", "Full", 1, 2, c(5, 6)),
  scalar("U", 1), algebra("V", "a^2 + c^2 + e^2"))
out$children_of_twins <- value(fit, p = "p")

# Cross-twin cross-trait correlations, with the twins alike.
out$cross <- lapply(split(waves, waves$zygosity), function(own) {
  script <- "y1_T1 ~~ v*y1_T1 + w*y4_T1 + y1_T2 + x*y4_T2; y4_T1 ~~ u*y4_T1 + x*y1_T2 + y4_T2; y1_T2 ~~ v*y1_T2 + w*y4_T2; y4_T2 ~~ u*y4_T2
    y1_T1 ~ m*1; y1_T2 ~ m*1; y4_T1 ~ k*1; y4_T2 ~ k*1; within := w / sqrt(u*v); cross := x / sqrt(u*v)"
  told(lavaan(script, own, missing = "ml", estimator = "MLR"))[c("estimate", "se")]
})

# Published moments, with and without means.
moments <- lapply(split(waves[both("y1")], waves$zygosity)[c("MZ", "DZ")], function(own) list(cov = cov(own), means = colMeans(own), n = nrow(own)))
from_moments <- function(lines, ...) {
  fit <- lavaan(doubled(lines, c("A", "C", "E")), sample.cov = lapply(moments, `[[`, "cov"), sample.nobs = sapply(moments, `[[`, "n"), information = "observed", ...)
  c(told(fit), as.list(fitMeasures(fit, c("chisq", "cfi", "rmsea"))))
}
out$moments <- list(with = from_moments(one, sample.mean = lapply(moments, `[[`, "means")), without = from_moments(one[1:3]))

# Imputations as mice exports them. Estimates are pooled by its rules, and the test of A by mitml's D2.
holes <- waves[1:400, c("zygosity", "age", both(c("y1", "y2")))]
for (column in c(both("y1"), "age")) holes[sample(400, 80), column] <- NA
long <- complete(mice(transform(holes, zygosity = factor(zygosity)), m = 4, seed = 1, printFlag = FALSE), "long", include = TRUE)
write.csv(long, "tests/reference/imputed.csv", row.names = FALSE, na = "")
fits <- lapply(1:4, function(k) twins(c(one, "y1@ ~ b*age"), c("A", "C", "E"), "h2 := a^2 / (a^2 + c^2 + e^2)", long[long$.imp == k, ], estimator = "MLR"))
out$imputed <- lapply(c(b = "b", h2 = "h2", e = "e"), function(label) {
  own <- sapply(fits, function(fit) unlist(lapply(told(fit)[c("estimate", "se")], `[[`, label)))
  with(pool.scalar(own[1, ], own[2, ]^2), list(estimate = qbar, se = sqrt(t), half = qt(0.975, df) * sqrt(t)))
})
statistics <- c(7.1, 12.4, 9.3, 5.2)
out$d2 <- c(list(statistics = statistics, df = 3), mitml:::.D2(statistics, 3))
out$d2$p <- pf(out$d2$F, 3, out$d2$v, lower.tail = FALSE)
write_json(out, "tests/reference/papers.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)
