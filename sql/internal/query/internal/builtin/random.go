package builtin

import (
	"crypto/rand"
	"math/big"
	mathrand "math/rand/v2"
	"slices"

	"github.com/google/uuid"

	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// drawn marks a call as volatile, so that it runs anew for each row.
func drawn(build implementation) implementation {
	return func(c call) scalar.Expr { return build(c.with(append(slices.Clone(c.args), volatile)...)) }
}

// randomBetween includes both bounds.
func randomBetween(low, high *big.Int) (*big.Int, error) {
	if low.Cmp(high) > 0 {
		return nil, invalidParameter("lower bound must be less than or equal to upper bound")
	}
	choices := new(big.Int).Sub(high, low)
	choice, err := rand.Int(rand.Reader, choices.Add(choices, big.NewInt(1)))
	if err != nil {
		return nil, err
	}
	return choice.Add(choice, low), nil
}

func randomInteger(low, high int64) (any, error) {
	choice, err := randomBetween(big.NewInt(low), big.NewInt(high))
	if err != nil {
		return nil, err
	}
	return choice.Int64(), nil
}

// randomNumeric gives as many decimals as the bound with more of them has.
func randomNumeric(lowText, highText string) (any, error) {
	low := datum.MustDecimal(lowText)
	high := datum.MustDecimal(highText)
	if !low.IsFinite() || !high.IsFinite() {
		return nil, invalidParameter("a bound cannot be NaN or infinity")
	}
	scale := max(low.Scale(), high.Scale())
	zero := datum.DecimalOf(0, scale)
	choice, err := randomBetween(low.Add(zero).Unscaled(), high.Add(zero).Unscaled())
	if err != nil {
		return nil, err
	}
	return datum.NewDecimal(choice, scale).Text()
}

func randomNormal(mean, deviation float64) float64 {
	return mean + deviation*mathrand.NormFloat64()
}

func shuffled(elements []any) []any {
	elements = slices.Clone(elements)
	mathrand.Shuffle(len(elements), func(i, j int) { elements[i], elements[j] = elements[j], elements[i] })
	return elements
}

func sample(elements []any, size int64) (any, error) {
	if size < 0 || size > int64(len(elements)) {
		return nil, invalidParameter("sample size must be between 0 and %d", len(elements))
	}
	return shuffled(elements)[:size], nil
}

func timeOrderedUUID([]any) (any, error) {
	id, err := uuid.NewV7()
	return id.String(), err
}

func randomFunctions(c catalog) {
	c.add("random() float8", native("random()"))
	c.add(forTypes("int4 int8", "random(X,X) X"), drawn(computed(try2(randomInteger))))
	c.add("random(numeric,numeric) numeric", drawn(computed(try2(randomNumeric))))
	c.add("random_normal() float8; random_normal(float8) float8; random_normal(float8,float8) float8", withDefaults(2,
		drawn(computed(pure2(randomNormal))), scalar.Literal(datum.Float8, 0.0), scalar.Literal(datum.Float8, 1.0)))
	c.add("array_shuffle(T[]) T[]", drawn(computed(pure1(shuffled))))
	c.add("array_sample(T[],int4) T[]", drawn(computed(try2(sample))))
	c.add("gen_random_uuid uuidv4() uuid", native("uuidv4()"))
	c.add("uuidv7() uuid", drawn(computed(timeOrderedUUID)))
}
