"""Runs the Cortex-M example under QEMU and on this machine. Usage: check_firmware.py FIRMWARE HOST_PROGRAM"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

FIRMWARE, ON_HOST = (Path(sys.argv.pop(1)).resolve() for _ in range(2))
BOARD = "qemu-system-arm -machine mps2-an386 -nodefaults -nic none -display none -semihosting -kernel"
RAM_START = 0x20000000


def output_of(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=240, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def losses_in(output):
    return [float(each) for each in re.findall(r"^loss (\S+)$", output, re.MULTILINE)]


class Firmware(unittest.TestCase):
    def test_losses_match_the_host(self):
        output = output_of(*BOARD.split(), FIRMWARE)
        device, host = losses_in(output), losses_in(output_of(ON_HOST))
        self.assertEqual(len(device), 32)
        worst = max(abs(ours - theirs) for ours, theirs in zip(device, host, strict=True))
        stack = re.search(r"^stack .*", output, re.MULTILINE)[0]
        print(f"loss {device[0]} to {device[-1]}, within {worst:.1e} of the host's; {stack}")
        self.assertLess(worst, 1e-5)

    def test_no_heap_exceptions_or_threads_are_linked(self):
        symbols = output_of("arm-none-eabi-nm", FIRMWARE)
        self.assertEqual(re.findall(r"\w*(?:malloc|sbrk|cxa_throw|Unwind_|pthread)\w*", symbols), [])

    @unittest.skipIf(FIRMWARE.stem == "whole_model", "it freezes nothing")
    def test_frozen_weights_are_in_flash_once(self):
        symbols = output_of("arm-none-eabi-nm", "--demangle", "--print-size", "--size-sort", FIRMWARE).splitlines()
        (image,) = [line.split() for line in symbols if line.endswith("::frozen")]
        self.assertLess(int(image[0], 16), RAM_START)
        self.assertGreater(int(image[1], 16), 4 * (23_180 - 5_708))
        plain = sum(int(line.split()[1], 16) for line in symbols if re.match(r"\S+ \S+ \S pretrained::values<", line))
        self.assertEqual(plain, 4 * (5_708 + 4 * 64))  # What trains, and two norms' running statistics.


if __name__ == "__main__":
    unittest.main()
