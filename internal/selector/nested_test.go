package selector

import "testing"

type oneList struct{}

func (oneList) Field(string) any { return []any{"a"} }

func TestAListIsNotNullAndIsLikeNothing(t *testing.T) {
	for text, want := range map[string]bool{"a IS NOT NULL": true, "a IS NULL": false, "a = b": false, "a = 'a'": false, "a LIKE '%'": false, "a + 1 > 0": false} {
		s, err := Compile(text)
		if err != nil || s.Matches(oneList{}) != want {
			t.Errorf("%s is not %v, or gives the error %v", text, want, err)
		}
	}
}
