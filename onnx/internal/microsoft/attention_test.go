package microsoft_test

import (
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

// Queries of zero weigh all the keys that they see alike, so each result is a mean of values.
func TestGroupQueryAttentionAppendsToEachSequence(t *testing.T) {
	const step = `float[2,1,1] {0, 0}, float[2,1,1] {6, 9}, float[2,1,2,1] {1, 2, 3, nan}, `
	optest.Check(t, `g(float[B,S,1] q, float[B,S,1] x, float[B,1,P,1] past, int32[B] last, int32 total) => (y, k) {
		y, k, v = com.microsoft.GroupQueryAttention<num_heads=1, kv_num_heads=1>(q, x, x, past, past, last, total) }`,
		step+`int32[2] {2, 1}, int32 {3}`, `float[2,1,1] {3, 6}, float[2,1,3,1] {1, 2, 6, 3, 9, 0}`,
		step+`int32[2] {0, 0}, int32 {1}`, `float[2,1,1] {6, 9}, float[2,1,2,1] {6, 0, 9, 0}`,
		step+`int32[2] {3, 1}, int32 {3}`, `error: GroupQueryAttention`, // longer than the total
		step+`int32[2] {3, 1}, int32 {4}`, `error: GroupQueryAttention`, // more than the cache holds
		step+`int32[2] {-2, 1}, int32 {3}`, `error: GroupQueryAttention`)
}

func TestPackedHeads(t *testing.T) {
	optest.Check(t, `g(float[1,2,2,3,1] qkv, float[1,1,2] q, float[1,2,2,2,1] kv) => (y, z) {
		y = com.microsoft.MultiHeadAttention<num_heads=2>(qkv)  z = com.microsoft.MultiHeadAttention<num_heads=2>(q, kv) }`,
		`float[1,2,2,3,1] {0, 5, 1, 0, 6, 10, 0, 7, 3, 0, 8, 30}, float[1,1,2] {0, 0}, float[1,2,2,2,1] {5, 1, 6, 10, 7, 3, 8, 30}`,
		`float[1,2,2] {2, 20, 2, 20}, float[1,1,2] {2, 20}`)
}

func TestMaskOfLengths(t *testing.T) {
	optest.Check(t, `g(int32[M] mask) => (y) <float[1,3,1] x = {1, 2, 4}, float[1,3] w = {0, 0, 1}> {
		y = com.microsoft.Attention<num_heads=1>(x, w, "", mask) }`,
		`int32[1] {2}`, `float[1,3,1] {1.5, 1.5, 1.5}`,
		`int32[2] {3, 1}`, `float[1,3,1] {3, 3, 3}`,
		`int32[3] {3, 1, 1}`, `error: a mask of 3 numbers does not fit a batch of 1`)
}

func TestUnsupportedFormsAreRefused(t *testing.T) {
	for node, message := range map[string]string{
		`CausalConvWithState<ndim=2>(x, x)`:                           `along one axis only`,
		`QMoE<quant_type="fp4">(x, x, x)`:                             `only "int" is supported`,
		`nchwc.ReorderInput(x)`:                                       `laid out for one kind of CPU. Use the original model`,
		`FusedMatMulActivation<activation="Loop">(x, x)`:              `"activation" is "Loop"`,
		`FusedConv<activation="Clip", activation_params=[1.0]>(x, x)`: `Clip needs 2 activation_params`,
	} {
		optest.Check(t, `g(float[1,1,1] x) => (y) { y = com.microsoft.`+node+` }`, `float[1,1,1] {1}`, `error: `+message)
	}
}

// ONNX Runtime has these on no CPU, so no generated case covers them.
func TestFusedOpsOfGPUs(t *testing.T) {
	optest.Check(t, `g(float[1,1,2] x) => (split, sum, product) <float[2] b = {1, -1}, float[2,1] w = {1, 1}> {
		split = com.microsoft.BiasSplitGelu(x, b)  sum = com.microsoft.BiasAdd(x, b, x)  product = com.microsoft.GemmFastGelu(x, w) }`,
		`float[1,1,2] {-1.5, 2}`, `float[1,1,1] {-0.42067237}, float[1,1,2] {-2, 3}, float[1,1,1] {0.34571401}`)
}

func TestSharedBufferIsNotOverrun(t *testing.T) {
	optest.Check(t, `g(int32[1] used) => (y, k) <float[1,1,1] q = {0}, float[1,1,1] x = {6}, float[1,1,2,1] past = {2, 9}> {
		y, k, v = com.microsoft.MultiHeadAttention<num_heads=1>(q, x, x, "", "", "", past, past, used) }`,
		`int32[1] {1}`, `float[1,1,1] {4}, float[1,1,2,1] {2, 6}`,
		`int32[1] {2}`, `error: 3 positions do not fit in a buffer of 2`)
}
