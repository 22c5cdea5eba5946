# One connection of the gem stomp. It takes calls as lines of JSON, and prints what it receives in the same way.
require "base64"
require "json"
require "stomp"

$stdout.sync = true

def report(frame)
  headers = frame.headers.to_h { |name, value| [name, Array(value).first.dup.force_encoding("UTF-8")] }
  $stdout.write(JSON.generate(command: frame.command, headers: headers, body: Base64.strict_encode64(frame.body || "")) + "\n")
end

host, port = ARGV[0].split(":")
conn = version = nil
$stdin.each_line do |line|
  call = JSON.parse(line)
  headers = call["headers"]
  case command = call["command"]
  when "CONNECT"
    version = headers["accept-version"]
    hosts = [{ login: headers.delete("login"), passcode: headers.delete("passcode"), host: host, port: port.to_i }]
    begin
      conn = Stomp::Connection.new(hosts: hosts, reliable: false, connect_headers: headers.merge("host" => host))
    rescue Stomp::Error::BrokerException => e
      report(e.broker_backtrace.is_a?(Stomp::Message) ? e.broker_backtrace : Struct.new(:command, :headers, :body).new("ERROR", {}, e.message))
      next
    end
    report(conn.connection_frame)
    Thread.new { while (frame = conn.receive) do report(frame) end }.report_on_exception = false
  when "SEND"
    headers[:suppress_content_length] = true unless call["bytes"]
    conn.publish(headers.delete("destination"), Base64.decode64(call["body"] || ""), headers)
  when "SUBSCRIBE", "UNSUBSCRIBE"
    conn.public_send(command.downcase, headers.delete("destination") || "/queue/unused", headers)
  when "ACK", "NACK"
    m = call["message"]
    headers["subscription"] = m["subscription"] if version == "1.1"
    conn.public_send(command.downcase, version == "1.2" ? m["ack"] : m["message-id"], headers)
  when "DISCONNECT"
    conn.send(:transmit, "DISCONNECT", headers.transform_keys(&:to_sym)) # disconnect would read the receipt itself, beside the thread
  else
    conn.public_send(command.downcase, headers.delete("transaction"), headers)
  end
end
exit!(0)
