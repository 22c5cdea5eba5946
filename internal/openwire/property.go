package openwire

// Property returns one of the message's properties, or nil if it has none of that name or they cannot be read.
func (m *Message) Property(name string) any {
	if len(m.Properties) == 0 {
		return nil
	}
	properties, err := decodeMap(m.Properties)
	if err != nil {
		return nil
	}
	return properties[name]
}
