import unittest

from median import median


class Median(unittest.TestCase):
    def test_of_an_odd_count(self):
        self.assertEqual(median([9, 1, 5]), 5)

    def test_of_an_even_count(self):
        self.assertEqual(median([4, 1, 3, 2]), 2.5)

    def test_keeps_the_order_of_its_argument(self):
        values = [3, 1, 2]
        median(values)
        self.assertEqual(values, [3, 1, 2])
