package ops_test

import (
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

func TestStrings(t *testing.T) {
	optest.Check(t, "g(string[N] x) => (y, n) { y, n = StringSplit<maxsplit = 1>(x) }",
		`string[3] {"  a  b c ", " ", "d "}`, `string[3,2] {"a", "b c ", "", "", "d", ""}, int64[3] {2, 0, 1}`)
	optest.Check(t, `g(string[N] x) => (y) { y = RegexFullMatch<pattern = "a|ab+?">(x) }`,
		`string[4] {"a", "abb", "abc", "ba"}`, "bool[4] {true, true, false, false}")
	optest.Check(t, `g(string[N] x) => (y) { y = RegexFullMatch<pattern = "(">(x) }`, "string[0] {}", "error: pattern is not valid")
	optest.Check(t, `g(string[B,N] x) => (y) { y = StringNormalizer<stopwords = ["ÉTÉ"], case_change_action = "UPPER">(x) }`,
		`string[1,2] {"été", "çà"}`, `string[1,1] {"ÇÀ"}`,
		`string[2,1] {"a", "b"}`, "error: one row of strings, but got 2")
	optest.Check(t, "g(float[N] x) => (y) { y = StringConcat(x, x) }", "float[0] {}", "error: needs strings")
}

func TestTfIdfVectorizer(t *testing.T) {
	optest.Check(t, `g(string[B,N] x) => (y) { y = TfIdfVectorizer<mode = "TFIDF", min_gram_length = 1, max_gram_length = 3,
		max_skip_count = 1000000000000, pool_strings = ["b", "a", "b", "a", "b", "c"], ngram_counts = [0, 1, 3],
		ngram_indexes = [2, 0, 1], weights = [0.5, 1.0, 10.0]>(x) }`,
		`string[2,5] {"a", "?", "b", "b", "c", "?", "b", "c", "b", "a"}`, "float[2,3] {2, 10, 1, 0, 0, 1}",
		"string[1,0] {}", "float[1,3] {0, 0, 0}")
	optest.Check(t, `g(int32[N] x) => (y) { y = TfIdfVectorizer<mode = "TF", min_gram_length = 2, max_gram_length = 2,
		max_skip_count = 0, pool_int64s = [1, 2, 3], ngram_counts = [0, 0], ngram_indexes = [0]>(x) }`,
		"int32[1] {1}", "error: do not mark whole 2-grams")
}

func TestLocalesWithOtherCasesAreRefused(t *testing.T) {
	const model = `g(string[1] x) => (y) { y = StringNormalizer<case_change_action="LOWER", locale=`
	optest.Check(t, model+`"de_DE">(x) }`, `string[1] {"ÄI"}`, `string[1] {"äi"}`)
	optest.Check(t, model+`"tr_TR.UTF-8">(x) }`, `string[1] {"I"}`, `error: locale "tr_TR.UTF-8"`)
}
