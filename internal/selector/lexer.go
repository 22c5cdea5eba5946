package selector

import (
	"strings"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenInvalid
	tokenIdentifier
	tokenString
	tokenNumber

	tokenAnd
	tokenBetween
	tokenEscape
	tokenFalse
	tokenIn
	tokenIs
	tokenLike
	tokenNot
	tokenNull
	tokenOr
	tokenTrue

	tokenOpen
	tokenClose
	tokenComma
	tokenPlus
	tokenMinus
	tokenTimes
	tokenDivide
	tokenEqual
	tokenNotEqual
	tokenLess
	tokenLessOrEqual
	tokenGreater
	tokenGreaterOrEqual
)

type token struct {
	kind    tokenKind
	offset  int    // in bytes
	text    string // as written
	problem string // why the kind is tokenInvalid
}

// A symbol comes before any that is its prefix.
var symbols = []token{
	{text: "<>", kind: tokenNotEqual},
	{text: "<=", kind: tokenLessOrEqual},
	{text: ">=", kind: tokenGreaterOrEqual},
	{text: "<", kind: tokenLess},
	{text: ">", kind: tokenGreater},
	{text: "=", kind: tokenEqual},
	{text: "(", kind: tokenOpen},
	{text: ")", kind: tokenClose},
	{text: ",", kind: tokenComma},
	{text: "+", kind: tokenPlus},
	{text: "-", kind: tokenMinus},
	{text: "*", kind: tokenTimes},
	{text: "/", kind: tokenDivide},
	{text: "!=", kind: tokenInvalid, problem: `"!=" is not an operator: write <>`},
	{text: `"`, kind: tokenInvalid, problem: "a string takes single quotes, not double"},
}

const javaWhitespace = " \t\f\r\n"

// scan returns the first token at or after offset.
func scan(text string, offset int) token {
	rest := strings.TrimLeft(text[offset:], javaWhitespace)
	next := firstToken(rest)
	next.offset = len(text) - len(rest)
	return next
}

func firstToken(text string) token {
	if text == "" {
		return token{kind: tokenEnd}
	}
	if text[0] == '\'' {
		return stringToken(text)
	}
	if n := wordLength(text); n > 0 {
		return token{kind: classifyWord(text[:n]), text: text[:n]}
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(text, symbol.text) {
			return symbol
		}
	}
	if number := numberSyntax.FindString(text); number != "" {
		return token{kind: tokenNumber, text: number}
	}
	_, size := utf8.DecodeRuneInString(text)
	return token{kind: tokenInvalid, problem: "unexpected character " + quote(text[:size])}
}

func stringToken(text string) token {
	for end := 1; ; end++ {
		length := strings.IndexByte(text[end:], '\'')
		if length < 0 {
			return token{kind: tokenInvalid, problem: "the string has no closing quote"}
		}
		end += length + 1
		if !strings.HasPrefix(text[end:], "'") {
			return token{kind: tokenString, text: text[:end]}
		}
	}
}

// unquoted returns the value of a string token.
func (t token) unquoted() string {
	return strings.ReplaceAll(t.text[1:len(t.text)-1], "''", "'")
}
