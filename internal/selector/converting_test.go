package selector

import "testing"

type stringFields map[string]any

func (f stringFields) Field(name string) any { return f[name] }

func TestAConvertingSelectorReadsStringsAsNumbersAndBooleans(t *testing.T) {
	message := stringFields{"total": "150", "rate": " 0.5", "urgent": "TRUE", "code": "007", "name": "x", "typed": int32(3)}
	for text, want := range map[string]bool{
		"total > 100": true, "100 > total": false, "total BETWEEN 100 AND 200": true, "rate < 1": true, "urgent = true": true,
		"code = 7": true, "code = '007' AND typed = 3": true, "code = '7' AND typed = 3": false, "code LIKE '00%' AND typed = 3": true,
		"name > 1": false, "name <> 1": false, "absent > 1": false, "total > typed AND TRUE": true,
	} {
		s, err := Compile(ConvertingStrings(text))
		if err != nil || s.Matches(message) != want {
			t.Errorf("%s: got %v and %v", text, !want, err)
		}
		if field, _ := s.Keys(); field != "" {
			t.Errorf("%s: an index of %s would miss some", text, field)
		}
	}
	if plain, _ := Compile("total > 100"); plain.Matches(message) {
		t.Error("a plain selector converts")
	}
	if text := "code = '7'"; ConvertingStrings(text) != text {
		t.Error("a selector that has no use for it was changed")
	}
}
