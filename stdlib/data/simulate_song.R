# Writes song.csv and song_loci.csv: simulated backcross flies at ten unlinked loci, of which the third and the seventh
# lower the song's frequency. It is in R because the files hold R's random numbers.
set.seed(2016)
flies <- 210
geno <- matrix(rbinom(10 * flies, 1, 0.5), flies, dimnames = list(NULL, paste0("locus", 1:10)))
freq <- round(185 - 5 * geno[, 3] - 1.8 * geno[, 7] + rnorm(flies, 0, 4), 2)
fly <- sprintf("B%03d", 1:flies)
write.csv(data.frame(fly, freq, geno), "song_loci.csv", row.names = FALSE, quote = FALSE)
write.csv(data.frame(fly, freq, geno = geno[, 3]), "song.csv", row.names = FALSE, quote = FALSE)
