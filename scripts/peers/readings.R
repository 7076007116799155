# Makes tests/reference/readings.json, lavaan's results on scripts that are easily misread, and the R files beside it.
# From the top folder: Rscript scripts/peers/readings.R. It needs haven too.
suppressMessages({library(lavaan); library(jsonlite); library(haven)})
twins <- subset(read.csv("tests/reference/families.csv"), zygosity != "HS")

factors <- "F1 =~ y1_T1 + l2*y2_T1 + l3*y3_T1; F2 =~ y1_T2 + l2*y2_T2 + l3*y3_T2"
scripts <- list(
  latent_single_indicator = list(syntax = paste(factors, "; G1 =~ 1*F1; G2 =~ 1*F2")),
  equal_in_each_group = list(syntax = 'y1_T1 ~~ y1_T2; y1_T2 ~~ equal(c("y1_T1~~y1_T1", "y1_T1~~y1_T1.g2"))*y1_T2'),
  na_among_labels = list(syntax = "F1 =~ c(a, NA)*y1_T1 + y2_T1 + y3_T1; F2 =~ y1_T2 + y2_T2 + y3_T2"),
  whole_number = list(syntax = "A1 =~ 1L*y1_T1; A2 =~ 1L*y1_T2; A1 ~~ v*A1; A2 ~~ v*A2"),
  spaced_operator = list(syntax = "y1_T1 ~ ~ y1_T2; y1_T1 ~ ~ v*y1_T1; y1_T2 ~~ v*y1_T2"),
  standardised_factors = list(syntax = factors, std_lv = TRUE),
  # What the AE model of y1 with a covariate x of each twin is, written out.
  covariate_of_each_twin = list(syntax = "y1_T1 ~ m*1 + b*x_T1; y1_T2 ~ m*1 + b*x_T2
    y1_T1 ~~ v*y1_T1 + c(mz, dz)*y1_T2; y1_T2 ~~ v*y1_T2; dz == 0.5*mz")
)
found <- lapply(scripts, function(script) {
  fit <- suppressWarnings(sem(script$syntax, twins, group = "zygosity", group.label = c("MZ", "DZ"), missing = "ml", std.lv = isTRUE(script$std_lv)))
  c(script, as.list(fitMeasures(fit, c("logl", "chisq", "df"))))
})
write_json(list(about = sprintf("lavaan %s, by scripts/peers/readings.R.", packageVersion("lavaan")), scripts = found),
  "tests/reference/readings.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)

# y1 of those twins, as haven and other packages leave it, among things that are no twin data.
n <- nrow(twins)
coded <- function(y, code) ifelse(is.na(y), code, y)
odd <- data.frame(
  zyg = labelled(ifelse(twins$zygosity == "MZ", 2, 1), c(DZ = 1, MZ = 2)),
  y1_T1 = labelled_spss(coded(twins$y1_T1, 5.0005), c(Refused = 5.0005), na_values = 5.0005),
  y1_T2 = labelled_spss(coded(twins$y1_T2, -8), na_range = c(-9, -7)),
  y2_T1 = labelled(coded(twins$y2_T1, 7.0005), c("Don't know" = 7.0005)),
  y2_T2 = labelled(coded(twins$y2_T2, tagged_na("a")), c("Don't know" = tagged_na("a"))),
  born = as.Date("1980-01-01") + seq_len(n),
  seen = as.POSIXct("2020-01-01", tz = "UTC") + 3600 * seq_len(n),
  region = addNA(factor(twins$region))
)
odd$ses <- scale(twins$ses)
odd$both <- cbind(twins$ses, twins$survey)
odd$notes <- as.list(seq_len(n) %% 3)
helper <- function(x) x + 1
line <- lm(mpg ~ wt, head(mtcars))
logistic <- glm(am ~ wt, binomial, mtcars)
bytes <- as.raw(1:9)
saveRDS(odd, "tests/reference/odd.rds", compress = "xz")
odd <- odd[c("zyg", "y1_T1", "y1_T2", "ses", "region")]
save(helper, logistic, bytes, odd, line, file = "tests/reference/odd.RData", compress = "xz")
