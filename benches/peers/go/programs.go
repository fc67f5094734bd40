package main

import (
	"bufio"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"os"
	"strconv"
	"strings"
)

// The twins of the programs that each say what they do in ../../programs.
func init() {
	workloads["parser"] = parseExpressions
	workloads["routes"] = routes
	workloads["checksum"] = checksum
	workloads["ants"] = ants
	workloads["loglines"] = logLines
	workloads["logfilter"] = logFilter
	workloads["ordered"] = ordered
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A token's kind is its own byte, '0' for a number, or 0 at the end.
type token struct {
	kind  byte
	value uint64
}

type expr struct {
	token
	left, right *expr
}

func generateExpression(rng *lcg, depth int, text *strings.Builder) {
	if depth == 0 || rng.next()%8 == 0 {
		for range 1 + rng.next()%4 {
			text.WriteByte(byte('0' + rng.next()%10))
		}
		return
	}
	bracketed := rng.next()%3 == 0
	if bracketed {
		text.WriteByte('(')
	}
	generateExpression(rng, depth-1, text)
	if rng.next()%2 == 0 {
		text.WriteString(" + ")
	} else {
		text.WriteString(" * ")
	}
	generateExpression(rng, depth-1, text)
	if bracketed {
		text.WriteByte(')')
	}
}

func tokenise(text string) ([]token, error) {
	var tokens []token
	for at := 0; at < len(text); {
		c := text[at]
		at++
		switch {
		case c == ' ':
		case c == '+' || c == '*' || c == '(' || c == ')':
			tokens = append(tokens, token{kind: c})
		case '0' <= c && c <= '9':
			value := uint64(c - '0')
			for ; at < len(text) && '0' <= text[at] && text[at] <= '9'; at++ {
				value = value*10 + uint64(text[at]-'0')
			}
			tokens = append(tokens, token{'0', value})
		default:
			return nil, fmt.Errorf("stray byte at %d", at)
		}
	}
	return append(tokens, token{}), nil
}

type exprParser struct {
	tokens []token
	at     int
}

func (p *exprParser) eat(kind byte) bool {
	found := p.tokens[p.at].kind == kind
	if found {
		p.at++
	}
	return found
}

func (p *exprParser) sum() (*expr, error) {
	left, err := p.product()
	for err == nil && p.eat('+') {
		left = &expr{token: token{kind: '+'}, left: left}
		left.right, err = p.product()
	}
	return left, err
}

func (p *exprParser) product() (*expr, error) {
	left, err := p.atom()
	for err == nil && p.eat('*') {
		left = &expr{token: token{kind: '*'}, left: left}
		left.right, err = p.atom()
	}
	return left, err
}

func (p *exprParser) atom() (*expr, error) {
	next := p.tokens[p.at]
	p.at++
	switch next.kind {
	case '0':
		return &expr{token: next}, nil
	case '(':
		inner, err := p.sum()
		if err == nil && !p.eat(')') {
			err = errors.New("expected )")
		}
		return inner, err
	}
	return nil, errors.New("expected a number")
}

func (e *expr) evaluate() uint64 {
	const modulus = 1_000_003
	switch e.kind {
	case '+':
		return (e.left.evaluate() + e.right.evaluate()) % modulus
	case '*':
		return e.left.evaluate() * e.right.evaluate() % modulus
	}
	return e.value
}

func parseExpressions(n int) string {
	rng := seed
	var sum uint64
	for range n {
		var text strings.Builder
		generateExpression(&rng, 9, &text)
		parser := exprParser{tokens: must(tokenise(text.String()))}
		sum += must(parser.sum()).evaluate()
	}
	return fmt.Sprint(sum)
}

type road struct {
	to     int
	length uint64
}

type frontier []road

func (f frontier) Len() int      { return len(f) }
func (f frontier) Swap(i, j int) { f[i], f[j] = f[j], f[i] }
func (f frontier) Less(i, j int) bool {
	return f[i].length < f[j].length || f[i].length == f[j].length && f[i].to < f[j].to
}
func (f *frontier) Push(x any) { *f = append(*f, x.(road)) }
func (f *frontier) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}

func distances(roads [][]road, from int) []uint64 {
	best := make([]uint64, len(roads))
	for i := range best {
		best[i] = math.MaxUint64
	}
	best[from] = 0
	for open := (&frontier{{from, 0}}); open.Len() > 0; {
		next := heap.Pop(open).(road)
		if next.length > best[next.to] {
			continue
		}
		for _, r := range roads[next.to] {
			if further := next.length + r.length; further < best[r.to] {
				best[r.to] = further
				heap.Push(open, road{r.to, further})
			}
		}
	}
	return best
}

func routes(n int) string {
	rng := seed
	var roads [][]road
	for range n {
		var out []road
		for range 6 {
			out = append(out, road{rng.next() % n, uint64(1 + rng.next()%100)})
		}
		roads = append(roads, out)
	}
	var sum uint64
	for from := range 5 {
		for _, distance := range distances(roads, from) {
			if distance != math.MaxUint64 {
				sum += distance
			}
		}
	}
	return fmt.Sprint(sum)
}

func crcTable() (table [256]uint32) {
	for i := range table {
		crc := uint32(i)
		for range 8 {
			crc = crc>>1 ^ crc&1*0xedb88320
		}
		table[i] = crc
	}
	return table
}

func updateCRC(table *[256]uint32, crc uint32, bytes []byte) uint32 {
	for _, b := range bytes {
		crc = table[byte(crc)^b] ^ crc>>8
	}
	return crc
}

func compressBlock(state *[8]uint32, keys *[64]uint32, block []byte) {
	right := func(x uint32, by int) uint32 { return bits.RotateLeft32(x, -by) }
	var w [64]uint32
	for i := range 16 {
		w[i] = binary.BigEndian.Uint32(block[4*i : 4*i+4])
	}
	for i := 16; i < 64; i++ {
		x, y := w[i-15], w[i-2]
		w[i] = w[i-16] + (right(x, 7) ^ right(x, 18) ^ x>>3) + w[i-7] + (right(y, 17) ^ right(y, 19) ^ y>>10)
	}
	a, b, c, d, e, f, g, h := state[0], state[1], state[2], state[3], state[4], state[5], state[6], state[7]
	for i := range 64 {
		t1 := h + (right(e, 6) ^ right(e, 11) ^ right(e, 25)) + (e&f ^ ^e&g) + keys[i] + w[i]
		t2 := (right(a, 2) ^ right(a, 13) ^ right(a, 22)) + (a&b ^ a&c ^ b&c)
		a, b, c, d, e, f, g, h = t1+t2, a, b, c, d+t1, e, f, g
	}
	for i, sum := range [8]uint32{a, b, c, d, e, f, g, h} {
		state[i] += sum
	}
}

func checksum(n int) string {
	rng := seed
	buffer := make([]byte, 65536)
	for i := range buffer {
		buffer[i] = byte(rng.next())
	}
	table := crcTable()
	var keys [64]uint32
	for i := range keys {
		keys[i] = uint32(rng.next())
	}
	crc, state := uint32(math.MaxUint32), [8]uint32{1, 1, 1, 1, 1, 1, 1, 1}
	for range n {
		crc = updateCRC(&table, crc, buffer)
		for at := 0; at < len(buffer); at += 64 {
			compressBlock(&state, &keys, buffer[at:at+64])
		}
	}
	return fmt.Sprintf("%08x %08x", crc, state[0])
}

const side = 128

type point struct{ x, y int }

func (p point) stepToward(goal point) point {
	return point{p.x + max(-1, min(1, goal.x-p.x)), p.y + max(-1, min(1, goal.y-p.y))}
}

// ground holds food, or else a scent that lasts until a tick.
type ground struct {
	food, until int
	toward      point
}

type mood byte

const (
	roaming mood = iota
	seeking
	carrying
	resting
)

type ant struct {
	at, target      point
	mood            mood
	rest, delivered int
}

func (a *ant) act(grid []ground, rng *lcg, tick int) {
	nest := point{64, 64}
	here := &grid[a.at.y*side+a.at.x]
	switch {
	case a.mood == resting && a.rest == 0:
		a.mood = roaming
	case a.mood == resting:
		a.rest--
	case a.mood == carrying && a.at == nest:
		a.delivered++
		a.mood, a.rest = resting, rng.next()%8
	case a.mood == carrying:
		if here.food == 0 {
			*here = ground{toward: a.target, until: tick + 20}
		}
		a.at = a.at.stepToward(nest)
	case here.food > 0:
		here.food--
		a.mood, a.target = carrying, a.at
	case a.mood == seeking:
		if a.at == a.target {
			a.mood = roaming
		}
		a.at = a.at.stepToward(a.target)
	case tick < here.until:
		a.mood, a.target = seeking, here.toward
	default:
		roll := rng.next()
		a.at = point{(a.at.x + roll%3 - 1 + side) % side, (a.at.y + roll/3%3 - 1 + side) % side}
	}
}

func ants(n int) string {
	rng := seed
	grid, colony := make([]ground, side*side), make([]ant, 1000)
	for i := range colony {
		colony[i].at = point{64, 64}
	}
	for tick := range n {
		spot := rng.next() % len(grid)
		grid[spot] = ground{food: 1 + rng.next()%10}
		for i := range colony {
			colony[i].act(grid, &rng, tick)
		}
	}
	delivered := 0
	for _, a := range colony {
		delivered += a.delivered
	}
	return strconv.Itoa(delivered)
}

// logLines prints the input of logfilter.
func logLines(n int) string {
	rng := seed
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	for i := range n {
		level := []string{"INFO", "INFO", "INFO", "WARN", "ERROR"}[rng.next()%5]
		path := fmt.Sprintf("/api/items/%d", rng.next()%5000)
		if rng.next()%4 == 0 {
			path = "/health"
		}
		fmt.Fprintf(out, "2024-05-01T12:%02d:%02dZ %s method=GET path=%s status=200 ms=%d\n",
			i/60%60, i%60, level, path, rng.next()%700)
	}
	return "end"
}

func logFilter(int) string {
	slow, failures := map[string]int{}, 0
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		line := lines.Text()
		if strings.Contains(line, "/health") {
			continue
		}
		path := ""
		for field := range strings.FieldsSeq(line) {
			if value, ok := strings.CutPrefix(field, "path="); ok {
				path = value
			} else if value, ok := strings.CutPrefix(field, "ms="); ok {
				if ms := must(strconv.Atoi(value)); ms >= 500 {
					slow[path] += ms
				}
			} else if field == "ERROR" {
				failures++
			}
		}
	}
	worst := 0
	for _, total := range slow {
		worst = max(worst, total)
	}
	return fmt.Sprint(failures, len(slow), worst)
}

type node[K cmp.Ordered, V any] struct {
	key         K
	value       V
	level       uint8
	left, right *node[K, V]
}

func (t *node[K, V]) skew() *node[K, V] {
	left := t.left
	if left == nil || left.level != t.level {
		return t
	}
	t.left, left.right = left.right, t
	return left
}

func (t *node[K, V]) split() *node[K, V] {
	right := t.right
	if right == nil || right.right == nil || right.right.level != t.level {
		return t
	}
	t.right, right.left = right.left, t
	right.level++
	return right
}

func (t *node[K, V]) insert(key K, value V) *node[K, V] {
	switch {
	case t == nil:
		return &node[K, V]{key: key, value: value, level: 1}
	case key < t.key:
		t.left = t.left.insert(key, value)
	case key > t.key:
		t.right = t.right.insert(key, value)
	default:
		t.value = value
	}
	return t.skew().split()
}

func (t *node[K, V]) get(key K) *V {
	for t != nil {
		switch {
		case key < t.key:
			t = t.left
		case key > t.key:
			t = t.right
		default:
			return &t.value
		}
	}
	return nil
}

func exercise[K cmp.Ordered](n int, keyOf func(int) K) (sum int) {
	rng := seed
	var root *node[K, int]
	for i := range n {
		root = root.insert(keyOf(rng.next()%n), i)
	}
	for range n {
		if value := root.get(keyOf(rng.next() % n)); value != nil {
			sum += *value
		}
	}
	return sum
}

func ordered(n int) string {
	number := func(n int) int { return n }
	name := func(n int) string { return "user" + strconv.Itoa(n) }
	return fmt.Sprint(exercise(n, number), exercise(n/4, name))
}
