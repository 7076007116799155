# Makes tests/reference/liability.json: ordinal, continuous and censored traits together, and lavaan's thresholds.
# From the top folder: Rscript scripts/peers/liability.R
source("scripts/peers/openmx.R")
suppressMessages({library(lavaan); library(jsonlite)})
set.seed(2029)
mxOption(key = "mvnRelEps", value = 1e-5)
twins <- subset(read.csv("tests/reference/families.csv"), zygosity != "HS")
# The traits p, q and r are y1, y3 and y4 in categories, and f is y1 with a floor.
CUTS <- list(p = list("y1", c(4.5, 5.8)), q = list("y3", 5.5), r = list("y4", c(4, 5)))
for (name in names(CUTS)) twins[both(name, 1:3)] <- lapply(twins[both(CUTS[[name]][[1]], 1:3)], findInterval, CUTS[[name]][[2]])
twins[both("f", 1:3)] <- lapply(twins[both("y1", 1:3)], pmax, 4.5)
out <- list(about = sprintf("OpenMx %s and lavaan %s, by scripts/peers/liability.R.", packageVersion("OpenMx"), packageVersion("lavaan")))

summarised <- function(traits, ...) {
  fit <- quick(quick(mixed_model(twins, traits, ...)))
  parts <- lapply(c(A = "A", C = "C", E = "E"), mxEvalByName, fit)
  total <- Reduce(`+`, parts)
  correlations <- if (length(traits) > 1) lapply(setNames(parts[-2], c("rA", "rE")), function(part) I(t(cov2cor(part))[lower.tri(part)]))
  c(list(minus2ll = deviance_of(fit), total = I(diag(total))), setNames(lapply(parts, function(part) I(diag(part) / diag(total))), paste0(names(parts), "_share")), correlations)
}
out$with_continuous <- summarised(c("p", "y2"), "p")
out$two_ordinal <- summarised(c("p", "q"), c("p", "q"))
out$siblings <- summarised("p", "p", members = 1:3)
out$floor <- summarised("f", floor = c(f = 4.5))
out$floor_with_continuous <- summarised(c("f", "y2"), floor = c(f = 4.5))
mxOption(key = "mvnRelEps", value = 5e-3)
out$three_ordinal <- summarised(c("p", "q", "r"), c("p", "q", "r"), letters = "AE")

# lavaan's pairwise likelihood, with its delta parameterisation, on the complete pairs.
pml <- function(script, traits) {
  data <- na.omit(twins[c("zygosity", both(traits))])
  table <- parTable(suppressWarnings(sem(script, data, group = "zygosity", group.label = c("MZ", "DZ"), ordered = both(traits), estimator = "PML", test = "none")))
  table <- table[table$label != "" & !duplicated(table$label) & !startsWith(table$label, "."), ]
  list(script = script, traits = I(traits), estimates = as.list(setNames(table$est, table$label)))
}
script <- c(
  sprintf("F%1$d =~ p_T%1$d + c(l2, l2)*q_T%1$d + c(l3, l3)*r_T%1$d; F%1$d ~~ c(v, v)*F%1$d", 1:2),
  sprintf("p_T%1$d | c(p1, p1)*t1 + c(p2, p2)*t2; q_T%1$d | c(q1, q1)*t1; r_T%1$d | c(r1, r1)*t1 + c(r2, r2)*t2", 1:2),
  "F1 ~~ c(mz, dz)*F2")
out$factor <- pml(paste(script, collapse = "\n"), c("p", "q", "r"))
out$scaled <- pml(paste(c(script, "p_T1 ~*~ c(1, 0.8)*p_T1; r_T2 ~*~ c(1, NA)*r_T2"), collapse = "\n"), c("p", "q", "r"))
write_json(out, "tests/reference/liability.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)
