import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;

/** Talks to its own servers, and to the listed host at the port in its argument. The JVM's sockets are dual-stack. */
class Servers {
    static void expect(int got) {
        if (got != 'x') throw new AssertionError(got);
    }

    public static void main(String[] port) throws Exception {
        InetAddress own = InetAddress.getLocalHost(), listed = InetAddress.getByName("java.listed.test");
        for (InetAddress host : new InetAddress[] {InetAddress.getLoopbackAddress(), InetAddress.getByName("::1"), own}) {
            try (var server = new ServerSocket(0); var client = new Socket(host, server.getLocalPort())) {
                client.getOutputStream().write('x');
                expect(server.accept().getInputStream().read());
            }
            try (var server = new DatagramSocket(0); var client = DatagramChannel.open()) {
                client.connect(new InetSocketAddress(host, server.getLocalPort()));
                client.write(ByteBuffer.wrap(new byte[] {'x'}));
                var packet = new DatagramPacket(new byte[1], 1);
                server.setSoTimeout(60_000);
                server.receive(packet);
                expect(packet.getData()[0]);
            }
        }
        Selector.open().close();
        NetworkInterface.getByName("lo").getInterfaceAddresses();
        try (var client = new Socket(listed, Integer.parseInt(port[0]))) {
            client.getOutputStream().write('x');
            expect(client.getInputStream().read());
        }
    }
}
